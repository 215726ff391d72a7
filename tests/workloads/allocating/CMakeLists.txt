add_workload(allocating SOURCES allocating.cpp COMPILE -std=c++20 -fno-builtin)
add_workload(allocating_static SOURCES allocating.cpp COMPILE -std=c++20 -fno-builtin LINK -static)
add_workload(allocating_host SOURCES host.c LINK -ldl)
add_workload(allocating_module SHARED SOURCES allocating.cpp COMPILE -std=c++20 -fno-builtin)
