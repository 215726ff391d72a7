/* A call that never returns ends its function, so the return address is the first byte of the next one. */
#include <unistd.h>

#include "../spin.h"

FRAME __attribute__((noreturn)) void never_returns(void) {
  burn(0.1);
  _exit(0);
}

FRAME void ends_in_call(void) { never_returns(); }
FRAME int next_door(void) { return 1; }

int main(void) {
  ends_in_call();
  return next_door();
}
