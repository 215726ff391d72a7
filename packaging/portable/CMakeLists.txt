# The target `portable`: the objects of the usual executable, linked again with static libraries. The sources here stand
# in for the functions that would reach for the host's libraries and files, by way of the linker's --wrap.
set(wrapped dlopen dlsym getpwuid getgrouplist __open_nocancel newterm X509_get_default_cert_file)
set(locale /usr/lib/locale/C.utf8/LC_CTYPE)
set(terminals xterm xterm-256color screen screen-256color tmux tmux-256color linux vt100 vt220)
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(made ${CMAKE_CURRENT_BINARY_DIR})

# The headers stand for the installed versions.
set(headers fmt/core.h uriparser/UriBase.h Zycore/Zycore.h Zydis/Zydis.h httplib.h)
list(TRANSFORM headers PREPEND /usr/include/)
add_custom_command(
  OUTPUT libraries/libcpp-httplib.a
  COMMAND ${here}/build-libraries libraries
  DEPENDS build-libraries ${headers}
  COMMENT "Building static libraries from Debian's sources"
  VERBATIM)

list(JOIN terminals " " terminals)
add_custom_command(
  OUTPUT terminals
  COMMAND sh -ec "for name in ${terminals}; do echo $name; infocmp -0 -Q2 -q $name; done >terminals"
  VERBATIM)
embed(skewless_terminals ${CMAKE_CURRENT_BINARY_DIR}/terminals)
embed(skewless_locale ${locale})

add_executable(portable EXCLUDE_FROM_ALL debuginfod.cpp libraries.cpp names.cpp system_files.cpp skewless_locale.o
                                         skewless_terminals.o libraries/libcpp-httplib.a $<TARGET_OBJECTS:skewless_http>)
target_compile_definitions(portable PRIVATE SKEWLESS_LOCALE="${locale}")
target_link_libraries(portable PRIVATE $<TARGET_PROPERTY:skewless,LINK_LIBRARIES>)
# What is otherwise loaded on first use, and what static libraries leave to the executable. These come last.
set(CMAKE_CXX_STANDARD_LIBRARIES "-lcapstone -lcpp-httplib -luriparser -lssl -lcrypto -lbrotlienc -lbrotlidec \
-lbrotlicommon -lZycore -lelf -leu -lz -lbz2 -llzma -lzstd")
target_link_directories(portable PRIVATE ${made}/libraries)
# Otherwise newer CMake takes the linker's list of inputs for itself, and the licences are found from it.
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
target_link_options(portable PRIVATE -static-pie -s ${wrapped} LINKER:--gc-sections,-z,relro,-z,pack-relative-relocs
                    LINKER:--dependency-file=${made}/linked)
# The tables of Capstone's other architectures would double the page faults of every start, to be relocated.
foreach(architecture ARM BPF EVM M680X M68K Mips MOS65XX PPC RISCV SH Sparc SystemZ TMS320C64x TRICORE WASM XCore)
  target_link_options(portable PRIVATE LINKER:--defsym=${architecture}_global_init=abort,--defsym=${architecture}_option=abort)
endforeach()
set_target_properties(
  portable PROPERTIES OUTPUT_NAME skewless RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/portable SKIP_BUILD_RPATH ON
                      LINK_DEPENDS "${made}/libraries/libcpp-httplib.a;${here}/list-licences")
add_custom_command(
  TARGET portable POST_BUILD
  COMMAND ${here}/list-licences ${PROJECT_BINARY_DIR} ${made}/linked > ${PROJECT_BINARY_DIR}/portable/LICENSES
  VERBATIM)
