/* Assembly in the manner of OpenBLAS: it has no CFI, keeps its caller's stack pointer in a register while its own is
 * aligned, and uses rbp for data. Copies for other processors lie around it. */
#include "spin.h"

#define KERNEL(name, copy, filler)                                     \
  __asm__(".text; .globl " name "; .type " name ", @function; " name   \
          ":"                                                          \
          "sub $24, %rsp; mov %" copy                                  \
          ", (%rsp); mov %rbp, 8(%rsp);"                               \
          "mov %rsp, %" copy                                           \
          "; sub $1024, %rsp; and $-256, %rsp;"                        \
          "mov $1000000, %ebp; 1: mov %rbp, (%rsp); dec %rbp; jnz 1b;" \
          "mov %" copy ", %rsp; mov (%rsp), %" copy                    \
          "; mov 8(%rsp), %rbp; add $24, %rsp; ret;"                   \
          ".size " name ", . - " name "; .fill " filler                \
          ", 4, 0x00401f0f;"                                           \
          ".cfi_startproc; ret; .cfi_endproc")

KERNEL("kernel_for_others", "rbx", "150000");
KERNEL("kernel_rbx", "rbx", "160000");
KERNEL("kernel_r15", "r15", "160000");

void kernel_rbx(void), kernel_r15(void);

FRAME void drive(void (*kernel)(void)) {
  for (const double end = thread_cpu_seconds() + 0.15; thread_cpu_seconds() < end;) kernel();
}

int main(void) {
  drive(kernel_rbx);
  drive(kernel_r15);
  return 0;
}
