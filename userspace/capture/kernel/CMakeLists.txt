# Every shared library slows the start of every command.
find_library(SECCOMP libseccomp.a REQUIRED)

skewless_module(kernel USES base elf unwind process recording PACKAGES libbpf LINKS skewless_bpf ${SECCOMP})
