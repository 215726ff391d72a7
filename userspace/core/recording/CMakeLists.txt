skewless_module(recording USES base PACKAGES libzstd)
