add_library(host_kernel STATIC host_kernel.c)
target_include_directories(host_kernel PRIVATE . ${PROJECT_SOURCE_DIR}/bpf)
# GCC knows neither BPF's relocations nor clang's pragmas.
target_compile_options(host_kernel PRIVATE -O1 -fno-strict-aliasing -Wall -Wextra -Werror -Wno-attributes
                                           -Wno-unknown-pragmas -Wno-missing-field-initializers)
if(SKEWLESS_SANITIZE)
  target_compile_options(host_kernel PRIVATE -fsanitize=${SKEWLESS_SANITIZE})
endif()
