/* rhythm SECONDS: work that repeats with each millisecond of the clock, 70% in one function and 30% in another. */
#include <stdlib.h>

#include "spin.h"

static inline __attribute__((always_inline)) long microsecond_in_beat(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_nsec / 1000 % 1000;
}

FRAME void early(void) {
  while (microsecond_in_beat() < 700) continue;
}
FRAME void late(void) {
  while (microsecond_in_beat() >= 700) continue;
}

int main(int argc, char** argv) {
  const double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
  while (thread_cpu_seconds() < seconds) {
    early();
    late();
  }
  return 0;
}
