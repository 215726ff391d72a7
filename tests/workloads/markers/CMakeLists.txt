add_workload(marking SOURCES marking.cpp LINK -ldl)
add_workload(libmarking SHARED SOURCES library.c)
