skewless_module(collect USES base elf unwind process recording kernel symbols markers)
