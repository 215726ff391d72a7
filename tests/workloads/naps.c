/* naps SECONDS WORK_US SLEEP_US: works and sleeps in turn, and prints the seconds that it worked. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

static inline __attribute__((always_inline)) double wall_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

FRAME double work(double seconds) {
  const double start = wall_seconds();
  double passed = 0;
  while (passed < seconds) passed = wall_seconds() - start;
  return passed;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  double worked = 0;
  for (const double end = wall_seconds() + strtod(argv[1], NULL); wall_seconds() < end;) {
    worked += work(strtod(argv[2], NULL) / 1e6);
    usleep((useconds_t)strtoul(argv[3], NULL, 10));
  }
  printf("%f\n", worked);
  return 0;
}
