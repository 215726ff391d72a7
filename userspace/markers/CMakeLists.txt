skewless_module(markers USES base recording)
