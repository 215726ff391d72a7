# Gives the target skewless::skewless: the headers <skewless/marker.h> and <skewless/stats.h>.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/skewless-targets.cmake")
