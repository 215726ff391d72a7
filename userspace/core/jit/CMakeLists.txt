skewless_module(jit USES base elf recording)
