add_subdirectory(workloads)
add_subdirectory(fuzz)

get_property(modules GLOBAL PROPERTY SKEWLESS_MODULES)
file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support})
target_link_libraries(test_support PUBLIC ${modules})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC SKEWLESS_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Tests spend their time waiting for programs; optimizing them would only slow the build.
target_compile_options(test_support PUBLIC -O0)

# One executable per folder: unit_tests, replay_tests, live_tests, guest_tests.
foreach(suite unit replay live guest)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  if(sources)
    add_executable(${suite}_tests ${sources})
    target_link_libraries(${suite}_tests PRIVATE test_support fuzz_targets rapidcheck dw)
    set_target_properties(${suite}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    if(NOT suite STREQUAL unit)
      add_dependencies(${suite}_tests skewless workloads)
    endif()
  endif()
endforeach()
