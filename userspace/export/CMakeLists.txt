skewless_module(export USES base recording profile analysis PACKAGES zlib)

set(SKEWLESS_DOWNLOADS ${PROJECT_BINARY_DIR}/downloads
    CACHE PATH "Where the flame graph's npm tarballs are, or are to be fetched to")
set(page ${CMAKE_CURRENT_BINARY_DIR}/generated/flame_graph_page.h)
add_custom_command(
  OUTPUT ${page}
  COMMAND ${CMAKE_COMMAND} -DDOWNLOADS=${SKEWLESS_DOWNLOADS} -DOUTPUT=${page} -P ${CMAKE_CURRENT_SOURCE_DIR}/page/embed.cmake
  DEPENDS page/embed.cmake page/flame_graph.html page/flame_graph.js
  COMMENT "Assembling the flame graph page"
  VERBATIM)
add_custom_target(flame_graph_page DEPENDS ${page})
add_dependencies(generated flame_graph_page)
add_dependencies(skewless_export flame_graph_page)
target_include_directories(skewless_export SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
