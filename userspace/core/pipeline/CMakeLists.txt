skewless_module(pipeline USES base elf unwind process recording jit scripts tables)
