skewless_module(overhead USES base recording import profile analysis)
