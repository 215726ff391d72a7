skewless_module(tables USES base elf unwind process)
