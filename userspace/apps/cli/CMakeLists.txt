set(Boost_USE_STATIC_LIBS ON)
find_package(Boost CONFIG REQUIRED COMPONENTS program_options GLOBAL)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
get_property(modules GLOBAL PROPERTY SKEWLESS_MODULES)
add_library(skewless_cli OBJECT ${sources})
target_link_libraries(skewless_cli PUBLIC ${modules} Boost::program_options)
