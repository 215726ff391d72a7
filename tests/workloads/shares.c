/* shares SECONDS: spends 60%, 30% and 10% of that CPU time in three functions, and prints the CPU seconds it used. */
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

FRAME void sixty(double seconds) { burn(0.6 * seconds); }
FRAME void thirty(double seconds) { burn(0.3 * seconds); }
FRAME void ten(double seconds) { burn(0.1 * seconds); }

int main(int argc, char** argv) {
  const double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
  for (int round = 0; round < 5; ++round) {
    sixty(seconds / 5);
    thirty(seconds / 5);
    ten(seconds / 5);
  }
  printf("%f\n", thread_cpu_seconds());
  return 0;
}
