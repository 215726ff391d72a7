skewless_module(kernel USES base elf unwind process recording PACKAGES libbpf LINKS skewless_bpf)

# The names of system calls, from the C library's headers for the target.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -E -dM -x c++ -include sys/syscall.h /dev/null OUTPUT_VARIABLE macros
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "define SYS_[a-z0-9_]+" syscalls "${macros}")
list(SORT syscalls)
list(TRANSFORM syscalls REPLACE "define SYS_(.*)" "{SYS_\\1, \"\\1\"},\n")
list(JOIN syscalls "" rows)
file(CONFIGURE OUTPUT syscall_names.inc CONTENT "${rows}")
target_include_directories(skewless_kernel PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
