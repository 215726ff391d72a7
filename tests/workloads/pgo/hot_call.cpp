// Spends its time behind a virtual call, in an inlined function, and on one arm of a branch that shares its line.
#include <cstdlib>

#include "../spin.h"

struct Step {
  virtual unsigned long apply(unsigned long value) const = 0;
};

static inline unsigned long mix(unsigned long value) {
  value = value * value * value + 1;
  value ^= value >> 7;
  return value * value + 3;
}

struct Hot : Step {
  unsigned long apply(unsigned long value) const override { return mix(value); }
};
struct Cold : Step {
  unsigned long apply(unsigned long value) const override { return value + 1; }
};

FRAME unsigned long rarely(unsigned long value) { return value * 5; }

FRAME unsigned long drive(const Step& step, unsigned long value) {
  for (int i = 0; i < 100000; ++i) {
    value = value == 12345 ? rarely(value) : step.apply(value);
  }
  return value;
}

int main(int argc, char** argv) {
  const Hot hot;
  const Cold cold;
  const Step* volatile step = argc == 2 ? static_cast<const Step*>(&hot) : &cold;
  volatile unsigned long value = 1;
  while (thread_cpu_seconds() < std::strtod(argv[1], nullptr)) value = drive(*step, value);
}
