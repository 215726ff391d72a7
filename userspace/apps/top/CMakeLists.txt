# Every shared library slows the start of every command.
find_library(NCURSES libncursesw.a REQUIRED)
find_library(TINFO libtinfo.a REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(skewless_top OBJECT ${sources})
target_link_libraries(skewless_top PUBLIC skewless_cli ${NCURSES} ${TINFO})
# ncurses defines macros with common names.
set_source_files_properties(screen.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
