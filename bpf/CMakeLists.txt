# Compiles the BPF programs, and embeds them in headers.
find_program(BPF_CLANG clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(architecture arm64)
else()
  set(architecture x86)
endif()
# The headers under asm/ give only integer types here, so the build machine's serve a cross build too.
set(flags -target bpf -mcpu=v3 -std=gnu11 -O2 -g ${SKEWLESS_WARNINGS} -I${CMAKE_CURRENT_SOURCE_DIR}
          -idirafter /usr/include/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=.)
list(JOIN flags "\n" lines)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/compile_flags.txt # for clang-tidy
     "${lines}\n-D__TARGET_ARCH_${architecture}\n-DINTERPRETER=python\n")
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/arm64)

# Makes NAME.skel.h, which declares the struct TYPE, and arm64/NAME.o for tools/check-verifiers.
function(skeleton name type source)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "FLAGS;DEPENDS")
  set(compile ${BPF_CLANG} ${flags} ${arg_FLAGS} -c ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  add_custom_command(
    OUTPUT ${name}.skel.h
    COMMAND ${compile} -D__TARGET_ARCH_${architecture} -o ${name}.debug.o
    # Linking drops the DWARF and keeps the BTF.
    COMMAND ${BPFTOOL} gen object ${name}.o ${name}.debug.o
    COMMAND ${BPFTOOL} gen skeleton ${name}.o name ${type} > ${name}.skel.h
    DEPENDS ${source} ${arg_DEPENDS})
  set(skeletons ${skeletons} ${name}.skel.h PARENT_SCOPE)
  add_custom_command(
    OUTPUT arm64/${name}.o
    COMMAND ${compile} -D__TARGET_ARCH_arm64 -o arm64/${name}.debug.o
    COMMAND ${BPFTOOL} gen object arm64/${name}.o arm64/${name}.debug.o
    DEPENDS ${source} ${arg_DEPENDS})
  set(arm64_objects ${arm64_objects} arm64/${name}.o PARENT_SCOPE)
endfunction()

file(GLOB headers CONFIGURE_DEPENDS *.h walk/*.h sources/*.h)
file(GLOB abi_headers CONFIGURE_DEPENDS abi/*.h)
skeleton(sampler sampler_bpf sampler.bpf.c DEPENDS ${headers} ${abi_headers})
file(GLOB interpreters CONFIGURE_DEPENDS runtimes/*.h)
foreach(header ${interpreters})
  get_filename_component(name ${header} NAME_WE)
  file(GLOB parts CONFIGURE_DEPENDS runtimes/${name}/*.h)
  skeleton(${name}_reader ${name}_reader script_reader.bpf.c FLAGS -DINTERPRETER=${name}
           DEPENDS map_types.h script_check.h ${header} ${parts} ${abi_headers})
endforeach()
add_custom_target(sampler_skeleton DEPENDS ${skeletons})
add_dependencies(generated sampler_skeleton)
add_custom_target(arm64_bpf_objects DEPENDS ${arm64_objects})

add_library(skewless_bpf INTERFACE)
target_include_directories(skewless_bpf SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(skewless_bpf sampler_skeleton)
