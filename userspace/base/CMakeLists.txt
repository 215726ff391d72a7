skewless_module(base PACKAGES fmt libcap LINKS Threads::Threads)
