skewless_module(collect USES base elf unwind process recording kernel tables runtimes markers)
