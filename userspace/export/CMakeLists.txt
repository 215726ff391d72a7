skewless_module(export USES base recording profile PACKAGES zlib)
