# The driver of tools/check-verifiers. The verifiers themselves are built by library/build.py.
add_executable(load_every_kind kinds.cpp main.cpp other_kernel.cpp)
target_link_libraries(load_every_kind PRIVATE skewless_features)
target_compile_options(load_every_kind PRIVATE -O0)
set_target_properties(load_every_kind PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(load_every_kind arm64_bpf_objects)
