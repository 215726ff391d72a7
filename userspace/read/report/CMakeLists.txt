skewless_module(report USES base recording symbols profile analysis)
