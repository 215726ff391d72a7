skewless_module(import USES base elf unwind process recording jit symbols PACKAGES libzstd)
