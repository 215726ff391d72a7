skewless_module(formats USES base recording profile analysis page)
