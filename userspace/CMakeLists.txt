# Each folder includes only those before it, and `capture` and `read` never include each other: see tools/check-layers.
set(folders
    core/base core/elf core/unwind core/process core/recording core/jit core/scripts core/tables core/pipeline
    capture/kernel capture/runtimes capture/sources capture/features capture/setup
    read/symbols read/import read/profile read/analysis read/page read/formats read/report
    apps/share apps/record apps/overhead apps/gate apps/cli apps/top)
foreach(folder ${folders})
  add_subdirectory(${folder})
endforeach()

# Commands register themselves, so all of their objects are linked.
add_executable(skewless)
target_link_libraries(skewless PRIVATE skewless_cli skewless_top)
target_link_options(skewless PRIVATE LINKER:--as-needed LINKER:-z,relro)
set_target_properties(skewless PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
