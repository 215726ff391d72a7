/* heavy_stack KILOBYTES SECONDS [SHALLOW_SECONDS]: works under that many frames of a kilobyte each, and then under
 * none. It prints a line once it is down there, and its CPU seconds at the end. */
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

FRAME void at_bottom(double seconds) { burn(seconds); }
FRAME void at_top(double seconds) { burn(seconds); }

FRAME void descend(long depth, double seconds) {
  volatile char locals[1000];
  locals[0] = 0;
  if (depth > 1) {
    descend(depth - 1, seconds);
  } else {
    fputs("down\n", stderr);
    at_bottom(seconds);
  }
  (void)locals[0];
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  descend(strtol(argv[1], NULL, 10), strtod(argv[2], NULL));
  if (argc > 3) at_top(strtod(argv[3], NULL));
  printf("%f\n", thread_cpu_seconds());
  return 0;
}
