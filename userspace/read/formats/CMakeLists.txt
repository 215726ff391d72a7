skewless_module(formats USES base recording symbols profile analysis page)
