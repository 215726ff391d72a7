# Somebody else's project, which tools/check-package builds against an installed skewless.
cmake_minimum_required(VERSION 3.16)
project(outside C)

find_package(skewless 0.1 REQUIRED)
add_executable(outside outside.c)
target_link_libraries(outside PRIVATE skewless::skewless)
