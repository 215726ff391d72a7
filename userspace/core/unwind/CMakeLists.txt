find_package(zydis REQUIRED)
skewless_module(unwind USES base elf LINKS Zydis)
# A capture waits for its tables, so they are compiled at full speed in a debug build too.
target_compile_options(skewless_unwind PRIVATE -O2)
