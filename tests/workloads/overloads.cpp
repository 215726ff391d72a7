// Calls two functions of one name, 30 and 7 times.
#include "spin.h"

namespace shop {
FRAME void sell(int) { asm volatile(""); }
FRAME void sell(const char*, long) { asm volatile(""); }
}  // namespace shop

int main() {
  for (int i = 0; i < 30; ++i) shop::sell(i);
  for (int i = 0; i < 7; ++i) shop::sell("", i);
}
