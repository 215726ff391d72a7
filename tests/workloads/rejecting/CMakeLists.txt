add_workload(reject_program SHARED SOURCES reject_program.c LINK -ldl)
