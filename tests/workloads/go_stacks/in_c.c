void backInGo(void);

__attribute__((noinline)) static void spin_in_c(void) {
  for (int i = 0; i < 200000; ++i) __asm__ volatile("");
}

void in_c(void) {
  spin_in_c();
  backInGo();
  __asm__ volatile("");
}
