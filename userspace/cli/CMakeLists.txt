set(Boost_USE_STATIC_LIBS ON)
find_package(Boost REQUIRED COMPONENTS program_options)
# Every shared library slows the start of every command.
find_library(NCURSES libncursesw.a REQUIRED)
find_library(TINFO libtinfo.a REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
get_property(modules GLOBAL PROPERTY SKEWLESS_MODULES)
add_executable(skewless ${sources})
target_link_libraries(skewless PRIVATE ${modules} Boost::program_options ${NCURSES} ${TINFO})
# ncurses defines macros with common names.
set_source_files_properties(screen.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_options(skewless PRIVATE LINKER:--as-needed LINKER:-z,relro)
set_target_properties(skewless PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
