/* generated_frames [named]: generated code whose functions have a frame pointer only at times, as JIT compilers make
 * it.
 *
 * It calls main > outer > middle, and from there: leaf; saves_register; small > framed; and jumps_on, which makes a
 * tail call of framed. "named" writes a perf map and runs for 0.4 s. Otherwise it runs once, to be stepped through. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

#ifdef __x86_64__
/* Each is 64 bytes after the one before. rsi is the count for the loops. */
__asm__(
    ".intel_syntax noprefix; .section .rodata; .balign 64; code:\n"
    "outer: push rbp; mov rbp, rsp; mov rsi, rdi; call middle; pop rbp; ret; .balign 64\n"
    "middle: push rbp; push rbx; sub rsp, 24; lea rbp, [rsp + 32]\n"
    "  call leaf; call saves_register; call small; call jumps_on; add rsp, 24; pop rbx; pop rbp; ret; .balign 64\n"
    "leaf: mov rcx, rsi; 1: dec rcx; jz 2f; pxor xmm0, xmm0; jmp 1b; 2: ret; .balign 64\n"
    "saves_register: push rbx; mov rbx, rsi; 1: dec rbx; jnz 1b; pop rbx; ret; .balign 64\n"
    "small: push rax; call framed; add rsp, 8; ret; .balign 64\n"
    "jumps_on: push rbp; mov rbp, rsp; lea rax, [rip + framed]; leave; jmp rax; .balign 64\n"
    /* It leaves an old return address on top of its stack, which must not be taken for its own. */
    "framed: push rbp; mov rbp, rsp; push [rbp + 8]; mov rcx, rsi; 1: dec rcx; jnz 1b; leave; ret; .balign 64\n"
    ".att_syntax; .text");
extern const char code[7][64];

FRAME void work_begins(void) { __asm__ volatile(""); }

int main(int argc, char** argv) {
  (void)argv;
  char* place = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  void (*run)(long) = (void (*)(long))memcpy(place, code, sizeof code);
  work_begins();
  run(2);
  if (argc == 1) return 0;

  const char* names[] = {"outer", "middle", "leaf", "saves_register", "small", "jumps_on", "framed"};
  char path[32];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "w");
  for (size_t i = 0; i < sizeof names / sizeof *names; ++i) fprintf(map, "%p 40 %s\n", place + 64 * i, names[i]);
  fclose(map);
  /* Short loops put samples in prologues too. */
  for (long i = 0; clock() < CLOCKS_PER_SEC * 2 / 5; ++i)
    for (int j = 0; j < 2000; ++j) run(i % 2 ? 1 : 20);
  return 0;
}
#else
int main(void) { return 0; }
#endif
