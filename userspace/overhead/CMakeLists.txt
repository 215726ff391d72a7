skewless_module(overhead USES base recording profile export)
