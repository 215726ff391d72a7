skewless_module(runtimes SUBFOLDERS USES base elf unwind process recording jit scripts tables pipeline kernel)
