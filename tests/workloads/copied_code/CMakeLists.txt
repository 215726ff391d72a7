add_workload(copy_code SHARED SOURCES copy_code.c)
add_workload(copied_program SOURCES program.c)
add_workload(copied_library SHARED SOURCES library.c)
