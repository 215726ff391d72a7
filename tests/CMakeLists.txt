add_subdirectory(workloads)
add_subdirectory(fuzz)
add_subdirectory(replay/host_kernel)

get_property(modules GLOBAL PROPERTY SKEWLESS_MODULES)
file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support})
target_link_libraries(test_support PUBLIC ${modules})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC SKEWLESS_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                               DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# Tests spend their time waiting for programs; optimizing them would only slow the build.
target_compile_options(test_support PUBLIC -O0)

# Each of these folders is the executable FOLDER_tests. The first kind calls our code in its own process, and also runs
# under the sanitizers. "offline" runs skewless on files, and "live" runs it as root on this machine's kernel.
set(in_process_suites unit replay pipeline)
add_custom_target(in_process_tests)
foreach(suite ${in_process_suites} offline live)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  add_executable(${suite}_tests ${sources})
  target_link_libraries(${suite}_tests PRIVATE test_support fuzz_targets rapidcheck dw)
  set_target_properties(${suite}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  if(suite IN_LIST in_process_suites)
    add_dependencies(in_process_tests ${suite}_tests)
  else()
    add_dependencies(${suite}_tests skewless)
  endif()
  if(NOT suite STREQUAL unit)
    add_dependencies(${suite}_tests workloads)
  endif()
endforeach()
target_link_libraries(replay_tests PRIVATE host_kernel)

# A row of tools/bench, which needs the scripted kernel.
add_executable(many_cpus EXCLUDE_FROM_ALL ../tools/benchmarks/many_cpus.cpp pipeline/scripted_kernel.cpp)
target_include_directories(many_cpus PRIVATE .)
target_link_libraries(many_cpus PRIVATE ${modules})
set_target_properties(many_cpus PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Another row's input.
add_executable(day_of_recordings EXCLUDE_FROM_ALL ../tools/benchmarks/day_of_recordings.cpp)
target_link_libraries(day_of_recordings PRIVATE skewless_recording)
set_target_properties(day_of_recordings PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

configure_file(ctest.cmake.in ctest.cmake @ONLY)
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/ctest.cmake)
