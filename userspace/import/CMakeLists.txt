skewless_module(import USES base elf unwind process recording runtimes symbols PACKAGES libzstd)
