skewless_module(runtimes USES base elf unwind process recording kernel)
