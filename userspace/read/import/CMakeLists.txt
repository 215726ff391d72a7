skewless_module(import USES base elf unwind process recording jit tables pipeline symbols PACKAGES libzstd)
