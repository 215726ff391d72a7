/* Sleeps in frames that can be unwound only from the frame pointer. */
#include <time.h>

static int rest(void) {
  const struct timespec long_time = {.tv_sec = 1000};
  return nanosleep(&long_time, NULL);
}

int main(void) { return rest(); }
