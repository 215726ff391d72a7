/* fixed_work MILLIONS: does that many millions of multiplications, each waiting for the one before, so that anything
 * which interrupts it makes it take longer. WORK_PERCENT in the environment scales their number. */
#include <stdint.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  const char* percent = getenv("WORK_PERCENT");
  const double millions = (argc > 1 ? strtod(argv[1], NULL) : 100) * (percent ? strtod(percent, NULL) / 100 : 1);
  uint64_t value = 3;
  for (uint64_t left = (uint64_t)(millions * 1e6); left > 0; --left) {
    value *= value;
    __asm__ volatile("" : "+r"(value));
  }
  return 0;
}
