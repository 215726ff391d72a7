set(Boost_USE_STATIC_LIBS ON)
find_package(Boost REQUIRED COMPONENTS program_options)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
get_property(modules GLOBAL PROPERTY SKEWLESS_MODULES)
add_executable(skewless ${sources})
target_link_libraries(skewless PRIVATE ${modules} Boost::program_options)
target_link_options(skewless PRIVATE LINKER:--as-needed LINKER:-z,relro)
set_target_properties(skewless PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
