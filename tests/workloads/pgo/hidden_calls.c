/* Spends its time behind two indirect calls that leave no line in a stack: a tail call, and one for two lines. */
#include "../spin.h"

typedef unsigned long (*Step)(unsigned long);

static inline unsigned long mix(unsigned long value) { return value * value * value + (value >> 7); }

FRAME unsigned long after_jump(unsigned long value) { return mix(value) + 1; }
FRAME unsigned long after_merge(unsigned long value) { return mix(value) + 2; }

static volatile unsigned long noted;

FRAME unsigned long jump(Step step, unsigned long value) { return step(mix(mix(value))); }

FRAME unsigned long merge(Step step, unsigned long value) {
  if (value == 12345) {
    noted = value;
    return step(noted) + 1;
  }
  return step(value * value * value + (value >> 5)) + 1;
}

int main(void) {
  const volatile Step steps[] = {after_jump, after_merge};
  unsigned long value = 1;
  while (thread_cpu_seconds() < 0.3)
    for (int i = 0; i < 100000; ++i) value = merge(steps[1], jump(steps[0], value));
  noted = value;
  return 0;
}
