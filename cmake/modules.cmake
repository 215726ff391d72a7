# A newer compiler's new warning must not stop a user's build, so warnings are errors only in one with the tests.
set(SKEWLESS_WARNINGS -Wall -Wextra -Wconversion)
if(SKEWLESS_TESTS)
  list(APPEND SKEWLESS_WARNINGS -Werror)
endif()

# What every piece of our own C++ is compiled with.
add_library(skewless_options INTERFACE)
target_compile_options(skewless_options INTERFACE ${SKEWLESS_WARNINGS} -Wno-missing-field-initializers
                                                  -fstack-protector-strong)
target_include_directories(skewless_options INTERFACE ${PROJECT_SOURCE_DIR}/userspace ${PROJECT_SOURCE_DIR}/include
                                                      ${PROJECT_SOURCE_DIR}/bpf)
target_compile_definitions(skewless_options INTERFACE SKEWLESS_VERSION="${PROJECT_VERSION}" _GLIBCXX_ASSERTIONS
                                                      $<$<BOOL:${SKEWLESS_STATS}>:SKEWLESS_ENABLE_STATS>)
if(SKEWLESS_SANITIZE)
  target_compile_options(skewless_options INTERFACE -fsanitize=${SKEWLESS_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(skewless_options INTERFACE -fsanitize=${SKEWLESS_SANITIZE})
endif()

# Makes the sources of this folder the library skewless_NAME.
#   USES        the modules that it may include
#   SUBFOLDERS  the sources are those of its subfolders, one for each runtime, feature or source
#   PACKAGES    pkg-config names
#   LINKS       other CMake targets
function(skewless_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SUBFOLDERS" "" "USES;PACKAGES;LINKS")
  if(arg_SUBFOLDERS)
    file(GLOB sources CONFIGURE_DEPENDS *.cpp */*.cpp)
  else()
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(skewless_${name} STATIC ${sources})
  list(TRANSFORM arg_USES PREPEND skewless_)
  target_link_libraries(skewless_${name} PUBLIC skewless_options ${arg_USES} ${arg_LINKS})
  foreach(package ${arg_PACKAGES})
    pkg_check_modules(${package} REQUIRED IMPORTED_TARGET GLOBAL ${package})
    # By name and not by path, so that the portable executable gets the static library.
    set_target_properties(PkgConfig::${package} PROPERTIES INTERFACE_LINK_LIBRARIES "${${package}_LDFLAGS}")
    target_link_libraries(skewless_${name} PUBLIC PkgConfig::${package})
  endforeach()
  set_property(GLOBAL APPEND PROPERTY SKEWLESS_MODULES skewless_${name})
endfunction()

# Makes NAME.o, which has the bytes of `file` between the symbols NAME_start and NAME_end.
function(embed name file)
  set(source ${PROJECT_SOURCE_DIR}/cmake/embed.S)
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND ${CMAKE_C_COMPILER} -c -DSTART=${name}_start -DEND=${name}_end -DCONTENT="${file}" ${source} -o ${name}.o
    DEPENDS ${file} ${source} VERBATIM)
endfunction()
