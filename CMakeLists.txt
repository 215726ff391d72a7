cmake_minimum_required(VERSION 3.25)
project(skewless VERSION 0.1.0 DESCRIPTION "Sampling profiler that never suspends a thread" LANGUAGES C CXX)

option(SKEWLESS_TESTS "Build the tests" OFF)
option(SKEWLESS_STATS "Time skewless's own hot blocks and print the totals at exit" OFF)
set(SKEWLESS_SANITIZE "" CACHE STRING "Sanitizers for skewless and its tests, as -fsanitize takes them")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
include(cmake/modules.cmake)

# Headers that the build writes, which the linter needs too.
add_custom_target(generated)
add_subdirectory(bpf)
add_subdirectory(userspace)

include(packaging/install.cmake)
add_subdirectory(packaging/portable)

if(SKEWLESS_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tools/verifiers)
endif()
