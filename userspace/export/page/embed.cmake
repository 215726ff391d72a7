# Assembles the flame graph page, with its drawing libraries and their licences, as a C++ string in OUTPUT.
# Debian has no d3-flame-graph, and its d3 is too old for it, so both come from npm unless DOWNLOADS holds them.
cmake_minimum_required(VERSION 3.25)
cmake_path(GET OUTPUT PARENT_PATH work)

function(add_library_text name version sha256 script)
  set(tarball ${DOWNLOADS}/${name}-${version}.tgz)
  if(NOT EXISTS ${tarball})
    file(MAKE_DIRECTORY ${DOWNLOADS})
    execute_process(COMMAND npm pack --loglevel=error --prefer-offline --ignore-scripts ${name}@${version}
                    WORKING_DIRECTORY ${DOWNLOADS} OUTPUT_QUIET RESULT_VARIABLE result)
    if(NOT result EQUAL 0)
      message(FATAL_ERROR "cannot run 'npm pack ${name}@${version}' (${result}). Install npm, or put that tarball "
                          "into ${DOWNLOADS}.")
    endif()
  endif()
  file(SHA256 ${tarball} actual)
  if(NOT actual STREQUAL sha256)
    message(FATAL_ERROR "${tarball} has the SHA-256 ${actual}, not ${sha256}. Remove it, and build again.")
  endif()
  file(ARCHIVE_EXTRACT INPUT ${tarball} DESTINATION ${work}/${name} PATTERNS package/LICENSE package/${script})
  file(READ ${work}/${name}/package/LICENSE licence)
  file(READ ${work}/${name}/package/${script} code)
  set(LIBRARIES "${LIBRARIES}<script>/* ${name} ${version}\n\n${licence}*/\n${code}</script>\n" PARENT_SCOPE)
endfunction()

add_library_text(d3 7.9.0 7e36605710a2ba54846797c8c6d888911341b215ae53257dc32a49a0b824355e dist/d3.min.js)
add_library_text(d3-flame-graph 5.0.0 f12f7540b6e6e787277908d70b7169da7ced5be8737bcff2bd27f3fe4b9961c9
                 dist/d3-flamegraph.umd.min.js)

file(READ ${CMAKE_CURRENT_LIST_DIR}/flame_graph.js SCRIPT)
file(READ ${CMAKE_CURRENT_LIST_DIR}/flame_graph.html page)
set(PROFILE ")skewless\";\ninline constexpr char kPageAfterProfile[] = R\"skewless(")
string(CONFIGURE "${page}" page @ONLY)
file(WRITE ${OUTPUT} "#pragma once\ninline constexpr char kPageBeforeProfile[] = R\"skewless(${page})skewless\";\n")
