skewless_module(profile USES base recording)
