skewless_module(process USES base elf unwind)
