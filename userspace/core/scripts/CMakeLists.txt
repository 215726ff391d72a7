skewless_module(scripts USES base elf unwind process recording)
