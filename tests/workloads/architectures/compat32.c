/* A 32-bit program with frame pointers, which spins until it is killed. It needs no 32-bit libraries. */
static void inner(void) {
  for (;;) __asm__ volatile("");
}
static void middle(void) { inner(); }
static void outer(void) { middle(); }
void _start(void) { outer(); }
