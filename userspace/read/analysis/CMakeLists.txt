skewless_module(analysis USES base recording profile)
