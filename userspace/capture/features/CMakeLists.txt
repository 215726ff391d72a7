# Every shared library slows the start of every command.
find_library(SECCOMP libseccomp.a REQUIRED)

skewless_module(features SUBFOLDERS USES base elf unwind process recording pipeline kernel runtimes sources LINKS ${SECCOMP})
