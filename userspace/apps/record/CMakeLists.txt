# What --heap preloads. It goes into other people's programs, so it is always optimized, never sanitized, and needs the
# C library alone. The executable carries it.
file(GLOB preload_sources CONFIGURE_DEPENDS preload/*.c)
add_library(skewless_heap MODULE ${preload_sources})
target_compile_options(skewless_heap PRIVATE -O2 -g0 ${SKEWLESS_WARNINGS} -fno-builtin -fno-plt
                                             -fasynchronous-unwind-tables -fcf-protection=none)
target_compile_definitions(skewless_heap PRIVATE _GNU_SOURCE)
target_include_directories(skewless_heap PRIVATE ${PROJECT_SOURCE_DIR}/bpf)
# libdl is empty since glibc 2.34, and needed before.
target_link_libraries(skewless_heap PRIVATE -Wl,--no-as-needed -l:libdl.so.2)
target_link_options(skewless_heap PRIVATE -Wl,-z,now,-z,defs,--build-id)
set_target_properties(skewless_heap PROPERTIES UNITY_BUILD OFF C_VISIBILITY_PRESET hidden)
embed(skewless_heap_library $<TARGET_FILE:skewless_heap>)

skewless_module(record USES base elf process recording pipeline kernel runtimes sources features setup symbols profile formats share)
target_sources(skewless_record PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/skewless_heap_library.o)
