/* tick_work shares SECONDS: spends 50%, 30% and 20% of that CPU time in three functions.
 * tick_work hidden SECONDS: for that long, works only between the scheduler's ticks. */
#include <stdlib.h>
#include <string.h>

#include "spin.h"

FRAME void fifty(double seconds) { burn(0.5 * seconds); }
FRAME void thirty(double seconds) { burn(0.3 * seconds); }
FRAME void twenty(double seconds) { burn(0.2 * seconds); }

static long long nanoseconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* The coarse clock moves with the tick. The earliest phase at which that is seen is the tick's own. */
static long long time_of_a_tick(long long tick) {
  long long earliest = 0;
  for (int i = 0; i < 5; ++i) {
    const long long coarse = nanoseconds(CLOCK_MONOTONIC_COARSE);
    while (nanoseconds(CLOCK_MONOTONIC_COARSE) == coarse) continue;
    const long long seen = nanoseconds(CLOCK_MONOTONIC);
    if (i == 0 || (seen - earliest) % tick > tick / 2) earliest = seen;
  }
  return earliest;
}

FRAME void hidden(double seconds) {
  struct timespec resolution;
  clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
  const long long tick = resolution.tv_nsec;
  const long long first = time_of_a_tick(tick);
  for (long long beat = first; (double)(beat - first) < seconds * 1e9; beat += tick) {
    const long long start = beat + tick / 10;
    const struct timespec wake = {start / 1000000000, start % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
    while (nanoseconds(CLOCK_MONOTONIC) < beat + tick * 7 / 10) continue;
  }
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const double seconds = strtod(argv[2], NULL);
  if (strcmp(argv[1], "hidden") == 0) {
    hidden(seconds);
    return 0;
  }
  for (int round = 0; round < 3; ++round) {
    fifty(seconds / 3);
    thirty(seconds / 3);
    twenty(seconds / 3);
  }
  return 0;
}
