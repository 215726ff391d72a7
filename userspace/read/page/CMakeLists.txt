skewless_module(page USES base recording profile analysis)

find_program(ESBUILD esbuild REQUIRED)
file(GLOB page_sources CONFIGURE_DEPENDS web/*)
set(page ${CMAKE_CURRENT_BINARY_DIR}/generated/flame_graph_page.h)
add_custom_command(
  OUTPUT ${page}
  COMMAND ${CMAKE_COMMAND} -DESBUILD=${ESBUILD} -DOUTPUT=${page} -P ${CMAKE_CURRENT_SOURCE_DIR}/web/embed.cmake
  DEPENDS ${page_sources}
  COMMENT "Assembling the flame graph page"
  VERBATIM)
add_custom_target(flame_graph_page DEPENDS ${page})
add_dependencies(generated flame_graph_page)
add_dependencies(skewless_page flame_graph_page)
target_include_directories(skewless_page SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
