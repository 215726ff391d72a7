# The programs that tools/bench measures with. It builds them apart from skewless, in build/bench.
cmake_minimum_required(VERSION 3.25)
project(skewless_benchmarks LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 20)
add_compile_options(-O2 -g -Wall -Wextra -Wconversion -Werror -Wno-missing-field-initializers -fno-optimize-sibling-calls)

set(references ${PROJECT_BINARY_DIR}/references.bpf.o)
add_custom_command(
  OUTPUT ${references} DEPENDS references.bpf.c
  COMMAND clang -target bpf -O2 -g -Wall -Werror -I/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
          -c ${PROJECT_SOURCE_DIR}/references.bpf.c -o ${references})
add_custom_target(references ALL DEPENDS ${references})

foreach(name interruptions interruptions_fp)
  add_executable(${name} interruptions.cpp)
  target_compile_definitions(${name} PRIVATE REFERENCES="${references}")
  target_link_libraries(${name} PRIVATE bpf)
endforeach()
target_compile_options(interruptions PRIVATE -fomit-frame-pointer)
target_compile_options(interruptions_fp PRIVATE -fno-omit-frame-pointer)

add_executable(stress stress.cpp)
add_executable(deep_stacks deep_stacks.cpp)
add_executable(fixed_work ../../tests/workloads/fixed_work.c)
add_library(count_allocations MODULE count_allocations.c)

set(workloads ${PROJECT_SOURCE_DIR}/../../tests/workloads)
include_directories(${workloads})
add_executable(held_up ${workloads}/held_up.c)
target_compile_definitions(held_up PRIVATE _GNU_SOURCE)
add_executable(http_load ${workloads}/http_load.c)
target_compile_definitions(http_load PRIVATE _GNU_SOURCE)
add_executable(switching switching.c)
add_executable(event_cost event_cost.c)
