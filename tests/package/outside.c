#include <skewless/marker.h>

int main(void) {
  for (int round = 0; round < 7; ++round) {
    skewless_begin("round");
    for (volatile int i = 0; i < 20000000; i = i + 1) continue;
    skewless_end("round");
  }
  return 0;
}
