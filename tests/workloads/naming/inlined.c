/* inlined [SECONDS]: spins in main > outer_call > inlined_step > hot_loop. Tests build it in many ways. */
#include <stdlib.h>

#include "../spin.h"

/* With -rdynamic, the one function that the dynamic symbol table lacks, right after one that it has. */
FRAME int neighbour(int value) { return value + 1; }

static FRAME void hot_loop(void) {
  for (unsigned i = 0; i < 200000; ++i) __asm__ volatile("nop");
  for (unsigned i = 0; i < 200000; ++i) __asm__ volatile("nop; nop");
}

static inline __attribute__((always_inline)) void inlined_step(void) { hot_loop(); }

FRAME void outer_call(double seconds) {
  const double end = thread_cpu_seconds() + seconds;
  while (thread_cpu_seconds() < end) inlined_step();
}

int main(int argc, char** argv) {
  outer_call(argc > 1 ? strtod(argv[1], NULL) : 0.1);
  return neighbour(-1);
}
