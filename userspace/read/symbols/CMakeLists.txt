# LLVM's demangler is a small static library that needs nothing else of LLVM. Its licence suits ours; libiberty's does not.
file(GLOB llvm_prefixes /usr/lib/llvm-*)
find_path(LLVM_DEMANGLE_INCLUDE llvm/Demangle/Demangle.h HINTS ${llvm_prefixes} PATH_SUFFIXES include REQUIRED)
find_library(LLVM_DEMANGLE_LIBRARY libLLVMDemangle.a HINTS ${LLVM_DEMANGLE_INCLUDE}/../lib REQUIRED)
find_library(SECCOMP libseccomp.a REQUIRED)

skewless_module(symbols USES base elf unwind recording PACKAGES libdw libdeflate liblzma libzstd LINKS ${CMAKE_DL_LIBS} ${LLVM_DEMANGLE_LIBRARY} ${SECCOMP})
target_include_directories(skewless_symbols SYSTEM PRIVATE ${LLVM_DEMANGLE_INCLUDE})
