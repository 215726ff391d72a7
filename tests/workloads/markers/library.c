#include <skewless/marker.h>

void mark_in_library(void) { skewless_mark("in library"); }
