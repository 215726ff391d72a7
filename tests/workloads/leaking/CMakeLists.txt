add_workload(leaking SOURCES leaking.c COMPILE -fno-builtin)
