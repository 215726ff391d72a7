#include "spin.h"

FRAME void in_library(double seconds) { burn(seconds); }
