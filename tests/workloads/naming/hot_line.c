// A function with one hot line, one that is a quarter as hot by way of inlined code, and a call.
static volatile unsigned long sink;

static inline __attribute__((always_inline)) void helper(unsigned long rounds) {
  for (unsigned long i = 0; i < rounds; ++i) sink = sink * 3 + i;  // INLINED
}

__attribute__((noinline)) void callee(unsigned long rounds) {
  for (unsigned long i = 0; i < rounds; ++i) sink = sink * 7 + i;
}

__attribute__((noinline)) void busy_function(unsigned long rounds) {
  for (unsigned long i = 0; i < 4 * rounds; ++i) sink = sink * 5 + i;  // HOTTEST
  helper(rounds);
  callee(rounds);
  sink = 0;
}

int main(int count, char** words) {
  (void)words;
  busy_function(50000000UL * (unsigned long)count);
  return 0;
}
