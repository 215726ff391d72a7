# What `cmake --install` and the .deb hold. Nothing installed knows its prefix, so the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(here ${CMAKE_CURRENT_LIST_DIR})
set(made ${PROJECT_BINARY_DIR}/packaging)
set(data ${CMAKE_INSTALL_DATADIR})

install(TARGETS skewless)
install(DIRECTORY include/skewless TYPE INCLUDE)
install(FILES LICENSE TYPE DOC RENAME copyright)
# It is linked into the executable.
install(FILES /usr/share/doc/libseccomp-dev/copyright TYPE DOC RENAME copyright.libseccomp OPTIONAL)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(FILES ${here}/skewless.service DESTINATION lib/systemd/system)

add_library(skewless_headers INTERFACE)
target_link_libraries(skewless_headers INTERFACE Threads::Threads)
set_target_properties(skewless_headers PROPERTIES EXPORT_NAME skewless)
install(TARGETS skewless_headers EXPORT skewless INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT skewless NAMESPACE skewless:: FILE skewless-targets.cmake DESTINATION ${data}/cmake/skewless)
write_basic_package_version_file(${made}/skewless-config-version.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES ${here}/skewless-config.cmake ${made}/skewless-config-version.cmake DESTINATION ${data}/cmake/skewless)

file(RELATIVE_PATH headers_from_pc ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${here}/skewless.pc.in ${made}/skewless.pc @ONLY)
install(FILES ${made}/skewless.pc DESTINATION ${data}/pkgconfig)

# The executable writes its own manual and completions, so they list exactly the options that it has.
if(NOT CMAKE_CROSSCOMPILING)
  foreach(kind man bash zsh)
    install(CODE "execute_process(COMMAND \"$<TARGET_FILE:skewless>\" manual ${kind} OUTPUT_FILE \"${made}/${kind}\"
                                  COMMAND_ERROR_IS_FATAL ANY)")
  endforeach()
  install(CODE "execute_process(COMMAND gzip -9nf \"${made}/man\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${made}/man.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 RENAME skewless.1.gz)
  install(FILES ${made}/bash DESTINATION ${data}/bash-completion/completions RENAME skewless)
  # Debian's zsh reads site-functions only under /usr/local.
  install(CODE "set(zsh_folder site-functions)
                if(CMAKE_INSTALL_PREFIX MATCHES \"(^|/DEB/.*)/usr$\")
                  set(zsh_folder vendor-completions)
                endif()")
  install(FILES ${made}/zsh DESTINATION "${data}/zsh/\${zsh_folder}" RENAME _skewless)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The skewless authors")
set(CPACK_PACKAGE_DESCRIPTION
    "skewless walks stacks in the kernel with BPF, without frame pointers, and
writes profiles for the Firefox Profiler, pprof and flame graphs. It accounts
for every sample that it lost and the time that it cost.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libc6-dbg, xdg-utils")
pkg_check_modules(capstone REQUIRED capstone)
string(REGEX MATCH "^[0-9]+" capstone_major "${capstone_VERSION}")
# For debug files, https and --asm.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libdebuginfod1, ca-certificates, libcapstone${capstone_major}")
set(CPACK_PROJECT_CONFIG_FILE ${made}/http-dependencies.cmake)
file(GENERATE OUTPUT ${CPACK_PROJECT_CONFIG_FILE} INPUT ${here}/http-dependencies.cmake.in)
include(CPack)
