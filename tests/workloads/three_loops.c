/* three_loops MILLIONS PERCENT: a fixed amount of work in three functions, the middle one's scaled by PERCENT. */
#include <stdlib.h>

#include "spin.h"

/* A chain of multiplications, whose speed depends on neither caches nor branch prediction. */
#define LOOP(name)                              \
  FRAME void name(long steps) {                 \
    unsigned long value = __LINE__;             \
    for (long step = 0; step < steps; ++step) { \
      value = value * value * value + __LINE__; \
      __asm__ volatile("" : "+r"(value));       \
    }                                           \
  }
LOOP(large)
LOOP(middle)
LOOP(small)

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const long millions = strtol(argv[1], NULL, 10);
  const long percent = strtol(argv[2], NULL, 10);
  for (long round = 0; round < millions; ++round) {
    large(500000);
    middle(4000 * percent);
    small(100000);
  }
  return 0;
}
