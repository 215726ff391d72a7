/* Spends SECONDS in random chains of 512 functions, so that nearly every sample has a stack of its own. */
#include <stdlib.h>
#include <time.h>

enum { kFunctions = 512, kDepth = 26 };
typedef void Function(int depth);
static Function* const functions[kFunctions];
static volatile unsigned long sink;

static inline void go_on(int depth) {
  if (depth < kDepth)
    functions[random() % kFunctions](depth + 1);
  else
    for (unsigned long i = 0; i < 20000; ++i) sink += i;
}

#define TIMES_8(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)
#define TIMES_64(each, n) \
  TIMES_8(each, n##0)     \
  TIMES_8(each, n##1)     \
  TIMES_8(each, n##2)     \
  TIMES_8(each, n##3) TIMES_8(each, n##4) TIMES_8(each, n##5) TIMES_8(each, n##6) TIMES_8(each, n##7)
#define ALL(each)   \
  TIMES_64(each, 0) \
  TIMES_64(each, 1) \
  TIMES_64(each, 2) TIMES_64(each, 3) TIMES_64(each, 4) TIMES_64(each, 5) TIMES_64(each, 6) TIMES_64(each, 7)

/* Each adds a number of its own, or the compiler would make them one function. */
#define DEFINE(n)                   \
  static void step_##n(int depth) { \
    go_on(depth);                   \
    sink += 0##n;                   \
  }
#define LIST(n) step_##n,
ALL(DEFINE)
static Function* const functions[kFunctions] = {ALL(LIST)};

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const clock_t end = (clock_t)(strtod(argv[1], NULL) * CLOCKS_PER_SEC);
  while (clock() < end)
    for (int i = 0; i < 100; ++i) go_on(0);
  return 0;
}
