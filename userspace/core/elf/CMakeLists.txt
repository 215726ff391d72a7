skewless_module(elf USES base PACKAGES libelf)
