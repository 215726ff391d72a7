skewless_module(collect USES base elf unwind process recording jit kernel tables runtimes features)
