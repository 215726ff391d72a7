# Programs for tests to profile. Each NAME.c or NAME.cpp here becomes workloads/NAME in the build folder, optimized and
# without frame pointers. One that needs other flags or several variants is in a subfolder with its own CMakeLists.txt.
add_custom_target(workloads)

function(add_workload name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SHARED" "" "SOURCES;COMPILE;LINK")
  if(arg_SHARED)
    add_library(workload_${name} MODULE ${arg_SOURCES})
  else()
    add_executable(workload_${name} ${arg_SOURCES})
  endif()
  target_compile_options(workload_${name} PRIVATE -Wall -Wextra -Wconversion -Werror -O2 -g -fomit-frame-pointer
                                                  -fno-optimize-sibling-calls ${arg_COMPILE})
  target_compile_definitions(workload_${name} PRIVATE _GNU_SOURCE)
  target_include_directories(workload_${name} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/tests/workloads)
  target_link_options(workload_${name} PRIVATE -pthread ${arg_LINK})
  set_target_properties(
    workload_${name} PROPERTIES OUTPUT_NAME ${name} PREFIX "" UNITY_BUILD OFF
                                RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads
                                LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)
  add_dependencies(workloads workload_${name})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_workload(${name} SOURCES ${source})
endforeach()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder ${folders})
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
