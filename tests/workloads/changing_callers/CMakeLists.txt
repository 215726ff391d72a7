add_workload(changing_callers SOURCES changing_callers.cpp LINK LINKER:-z,now)
add_workload(changing_callers_fp SOURCES changing_callers.cpp COMPILE -fno-omit-frame-pointer LINK LINKER:-z,now)
