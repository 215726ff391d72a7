skewless_module(markers USES base process recording)
