skewless_module(export USES base recording symbols profile analysis PACKAGES zlib)

find_program(ESBUILD esbuild REQUIRED)
file(GLOB page_sources CONFIGURE_DEPENDS page/*)
set(page ${CMAKE_CURRENT_BINARY_DIR}/generated/flame_graph_page.h)
add_custom_command(
  OUTPUT ${page}
  COMMAND ${CMAKE_COMMAND} -DESBUILD=${ESBUILD} -DOUTPUT=${page} -P ${CMAKE_CURRENT_SOURCE_DIR}/page/embed.cmake
  DEPENDS ${page_sources}
  COMMENT "Assembling the flame graph page"
  VERBATIM)
add_custom_target(flame_graph_page DEPENDS ${page})
add_dependencies(generated flame_graph_page)
add_dependencies(skewless_export flame_graph_page)
target_include_directories(skewless_export SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
