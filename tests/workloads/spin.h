/* Burning CPU time, for workloads in C and C++. */
#pragma once

#include <time.h>

/* A function that keeps its own frame and its own name. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

static inline double thread_cpu_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Uses this much CPU time in the calling function itself, so that other load changes no sample count. */
static inline __attribute__((always_inline)) void burn(double seconds) {
  const double end = thread_cpu_seconds() + seconds;
  do {
    for (unsigned i = 0; i < 400000; ++i) __asm__ volatile("");
  } while (thread_cpu_seconds() < end);
}
