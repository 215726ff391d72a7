# Compiles the BPF programs, and embeds them in the header sampler.skel.h.
find_program(BPF_CLANG clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(architecture arm64)
else()
  set(architecture x86)
endif()
# The headers under asm/ give only integer types here, so the build machine's serve a cross build too.
set(flags -target bpf -mcpu=v3 -std=gnu11 -O2 -g -Wall -Wextra -Wconversion -Werror -D__TARGET_ARCH_${architecture}
          -I${CMAKE_CURRENT_SOURCE_DIR} -idirafter /usr/include/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu
          -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=.)
list(JOIN flags "\n" lines)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/compile_flags.txt "${lines}\n") # for clang-tidy

file(GLOB headers CONFIGURE_DEPENDS *.h abi/*.h)
add_custom_command(
  OUTPUT sampler.skel.h
  COMMAND ${BPF_CLANG} ${flags} -c ${CMAKE_CURRENT_SOURCE_DIR}/sampler.bpf.c -o sampler.debug.o
  # Linking drops the DWARF and keeps the BTF.
  COMMAND ${BPFTOOL} gen object sampler.o sampler.debug.o
  COMMAND ${BPFTOOL} gen skeleton sampler.o name sampler_bpf > sampler.skel.h
  DEPENDS sampler.bpf.c ${headers})
add_custom_target(sampler_skeleton DEPENDS sampler.skel.h)
add_dependencies(generated sampler_skeleton)

add_library(skewless_bpf INTERFACE)
target_include_directories(skewless_bpf SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(skewless_bpf sampler_skeleton)
