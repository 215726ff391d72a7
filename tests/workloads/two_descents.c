/* two_descents SECONDS: goes down 200 frames of a kilobyte under `left` and then under `right`, working at each level,
 * and keeps to it for that long. The function at the bottom tells whose descent it is; the frames between do not. */
#include <stdlib.h>

#include "spin.h"

static double at_each_level;
static void (*volatile bottom)(void);

FRAME void under_left(void) { burn(at_each_level * 50); }
FRAME void under_right(void) { burn(at_each_level * 50); }

FRAME void descend(long depth) {
  volatile char locals[1000];
  locals[0] = 0;
  burn(at_each_level);
  if (depth > 1)
    descend(depth - 1);
  else
    bottom();
  (void)locals[0];
}

FRAME void left(void) {
  bottom = under_left;
  descend(200);
}

FRAME void right(void) {
  bottom = under_right;
  descend(200);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  at_each_level = strtod(argv[1], NULL) / 500;
  left();
  right();
  return 0;
}
