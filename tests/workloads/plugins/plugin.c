#include "spin.h"

FRAME void WORK(double seconds) {
  volatile char locals[LOCALS];
  locals[0] = 0;
  burn(seconds);
  (void)locals[0];
}

void plugin_run(double seconds) { WORK(seconds); }
