# Debian's cpp-httplib brings OpenSSL and Brotli, whose loading would slow the start of every command. So its only user
# is a module, which the executable carries and loads on first use.
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET GLOBAL cpp-httplib liburiparser)
add_library(skewless_http MODULE http/module.cpp http/urls.cpp)
target_link_libraries(skewless_http PRIVATE skewless_options PkgConfig::httplib Threads::Threads)
target_link_options(skewless_http PRIVATE -s)
set_target_properties(skewless_http PROPERTIES UNITY_BUILD OFF CXX_VISIBILITY_PRESET hidden)
embed(skewless_http $<TARGET_FILE:skewless_http>)

skewless_module(share USES base recording LINKS ${CMAKE_DL_LIBS})
target_sources(skewless_share PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/skewless_http.o)
