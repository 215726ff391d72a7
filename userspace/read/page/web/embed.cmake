# Assembles the flame graph page as two C++ strings in OUTPUT: what comes before the profile, and what comes after it.
cmake_minimum_required(VERSION 3.25)

execute_process(COMMAND ${ESBUILD} main.ts --bundle --target=es2022 --log-level=warning
                WORKING_DIRECTORY ${CMAKE_CURRENT_LIST_DIR} OUTPUT_VARIABLE SCRIPT COMMAND_ERROR_IS_FATAL ANY)
file(READ ${CMAKE_CURRENT_LIST_DIR}/page.css STYLE)
file(READ ${CMAKE_CURRENT_LIST_DIR}/page.html page)
set(PROFILE ")skewless\";\ninline constexpr char kPageAfterProfile[] = R\"skewless(")
string(CONFIGURE "${page}" page @ONLY)
file(WRITE ${OUTPUT} "#pragma once\ninline constexpr char kPageBeforeProfile[] = R\"skewless(${page})skewless\";\n")
