/* chain SECONDS: works at the end of 200 distinct calls, link_100 to link_299. */
#include <stdlib.h>

#include "spin.h"

static double seconds;

FRAME void chain_end(void) { burn(seconds); }

/* Frames of many sizes, so that no rule fits another function. */
#define LINK(number, next)                   \
  FRAME void link_##number(void) {           \
    volatile char locals[(number) % 61 + 1]; \
    locals[0] = 0;                           \
    next();                                  \
    (void)locals[0];                         \
  }
// clang-format off
#define TEN(p, next) \
  LINK(p##9, next) LINK(p##8, link_##p##9) LINK(p##7, link_##p##8) LINK(p##6, link_##p##7) LINK(p##5, link_##p##6) \
  LINK(p##4, link_##p##5) LINK(p##3, link_##p##4) LINK(p##2, link_##p##3) LINK(p##1, link_##p##2) LINK(p##0, link_##p##1)
#define HUNDRED(p, next) \
  TEN(p##9, next) TEN(p##8, link_##p##90) TEN(p##7, link_##p##80) TEN(p##6, link_##p##70) TEN(p##5, link_##p##60) \
  TEN(p##4, link_##p##50) TEN(p##3, link_##p##40) TEN(p##2, link_##p##30) TEN(p##1, link_##p##20) TEN(p##0, link_##p##10)
HUNDRED(2, chain_end)
HUNDRED(1, link_200)
// clang-format on

int main(int argc, char** argv) {
  seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
  link_100();
  return 0;
}
