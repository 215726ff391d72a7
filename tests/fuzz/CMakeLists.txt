# The targets are built with every compiler, so that the unit tests can replay their saved cases. tools/fuzz builds the
# fuzzer itself, with clang.
file(GLOB sources CONFIGURE_DEPENDS *_target.cpp)
add_library(fuzz_targets STATIC ${sources} targets.cpp)
target_link_libraries(fuzz_targets PUBLIC skewless_formats skewless_report skewless_import skewless_features
                                          skewless_runtimes)
target_include_directories(fuzz_targets PUBLIC ..)

if(SKEWLESS_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer fuzzer.cpp)
  target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)
  set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
