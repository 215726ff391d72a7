skewless_module(base PACKAGES fmt libcap libdeflate LINKS Threads::Threads)
