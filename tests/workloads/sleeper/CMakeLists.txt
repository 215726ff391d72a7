add_workload(sleeper_with_frame_pointers SOURCES sleeper.c COMPILE -O0 -fno-omit-frame-pointer)
