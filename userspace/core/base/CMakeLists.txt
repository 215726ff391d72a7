skewless_module(base PACKAGES fmt libcap libdeflate zlib LINKS Threads::Threads)
