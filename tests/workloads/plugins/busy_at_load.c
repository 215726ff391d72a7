/* A library that works for a moment as it is loaded. */
#include "spin.h"

#ifndef SECONDS
#define SECONDS 0.004
#endif

__attribute__((constructor)) FRAME static void at_load(void) { burn(SECONDS); }
