skewless_module(sources SUBFOLDERS USES base unwind process recording tables pipeline kernel runtimes)
