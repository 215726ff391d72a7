/* hard_stacks SECONDS CASE...: spends that much CPU time in each of these awkward places. With 0 seconds it passes
 * through each once, for a test that steps through it. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
/* Runs the statement in batches until the time is used, or once. */
#define REPEAT(batch)                                                                     \
  for (double end = seconds > 0 ? thread_cpu_seconds() + seconds : 0, more = 1; more > 0; \
       more = seconds > 0 && thread_cpu_seconds() < end)                                  \
    for (int left = seconds > 0 ? (batch) : 1; left > 0; --left)

static double seconds;
static volatile size_t some_size = 100;

FRAME void spin(void) {
  if (seconds > 0) burn(seconds);
}

/* Nothing but a prologue and an epilogue. */
FRAME void save_registers(void) {
  char room[40];
  KEEP(room);
#ifdef __x86_64__
  __asm__ volatile("xor %%ebp, %%ebp; xor %%ebx, %%ebx" : : : "rbx", "rbp", "r12", "r13", "r14", "r15");
#else
  __asm__ volatile("mov x30, #0" : : : "x19", "x20", "x21", "x22", "x30");
#endif
}
FRAME void prologues(void) {
  KEEP(alloca(some_size)); /* so that a step which loses the frame pointer cannot go on */
  REPEAT(100000) save_registers();
}

FRAME void stubs(void) { REPEAT(100000) KEEP(rand_r(&(unsigned){1})); }

FRAME void vdso(void) { REPEAT(10000) clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0}); }

/* Under LD_BIND_NOT=1, every call goes through the resolver. */
FRAME void resolver(void) { REPEAT(1000) rand_r(&(unsigned){1}); }

FRAME void inner_handler(int number) {
  (void)number;
  spin();
}
FRAME void outer_handler(int number) {
  (void)number;
  raise(SIGUSR2);
}
static void handle(int number, void (*handler)(int), int flags) {
  sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}
FRAME void handler(void) {
  handle(SIGUSR2, inner_handler, 0);
  raise(SIGUSR2);
}
FRAME void nested_handlers(void) {
  static char stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  handle(SIGUSR1, outer_handler, SA_ONSTACK);
  handle(SIGUSR2, inner_handler, SA_ONSTACK);
  raise(SIGUSR1);
}

FRAME __attribute__((noreturn)) void never_returns(void) {
  spin();
  exit(0);
}
FRAME void last_call(void) { never_returns(); }

FRAME void huge_frame(void) {
  char room[100000];
  KEEP(room);
  spin();
}
FRAME void realigned_with_alloca(int a, int b, int c, int d, int e, int f, int on_the_stack) {
  _Alignas(64) char room[64];
  KEEP(room);
  KEEP(alloca(some_size + (size_t)(a + b + c + d + e + f + on_the_stack)));
  huge_frame();
}
FRAME void realigned(void) {
  _Alignas(128) char room[128];
  KEEP(room);
  realigned_with_alloca(1, 2, 3, 4, 5, 6, 7);
}
FRAME void odd_frames(void) {
  KEEP(alloca(some_size));
  realigned();
}

FRAME void recurse(int depth) { depth > 1 ? recurse(depth - 1) : spin(); }
FRAME void deep(void) { recurse(1000); }
FRAME void too_deep(void) { recurse(2000); }

#ifdef __GLIBC__
FRAME void on_fiber(void) { spin(); }
FRAME void signalled_fiber(void) { nested_handlers(); }
static void run_fiber(void (*function)(void)) {
  static char stack[1 << 16];
  static ucontext_t here, there;
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  there.uc_link = &here;
  makecontext(&there, function, 0);
  swapcontext(&here, &there);
}
FRAME void fiber(void) { run_fiber(on_fiber); }
FRAME void fiber_handlers(void) { run_fiber(signalled_fiber); }
#endif

FRAME void system_calls(void) { REPEAT(1000) syscall(SYS_getppid); }

FRAME void touch(volatile char* memory, size_t size) {
  for (size_t at = 0; at < size; at += 4096) memory[at] = 1;
}
FRAME void page_faults(void) {
  const size_t size = 1 << 20;
  REPEAT(1) {
    char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    touch(memory, size);
    munmap(memory, size);
  }
}

FRAME void* on_thread(void* unused) {
  spin();
  return unused;
}
FRAME void* do_nothing(void* unused) { return unused; }
static void run_thread(void* (*function)(void*)) {
  pthread_t other;
  pthread_create(&other, NULL, function, NULL);
  pthread_join(other, NULL);
}
FRAME void thread(void) { run_thread(on_thread); }
FRAME void many_threads(void) { REPEAT(10) run_thread(do_nothing); }

FRAME void vfork_once(void) {
  if (vfork() == 0) _exit(0);
  wait(NULL);
}
FRAME void vforks(void) { REPEAT(10) vfork_once(); }

FRAME int compare(const void* left, const void* right) { return strcmp(left, right); }
FRAME void library(void) {
  REPEAT(100) {
    char words[4][24];
    for (int i = 0; i < 4; ++i) snprintf(words[i], sizeof words[i], "%s%g", "a", 1.5 * (i * 3 % 4));
    qsort(words, 4, sizeof words[0], compare);
    KEEP(strtod(words[1] + 1, NULL) > 1);
  }
}

#define CASE(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*run)(void);
} cases[] = {
    CASE(prologues), CASE(stubs),          CASE(vdso),   CASE(resolver), CASE(handler),      CASE(nested_handlers),
    CASE(last_call), CASE(odd_frames),     CASE(deep),   CASE(too_deep), CASE(system_calls), CASE(page_faults),
    CASE(thread),    CASE(many_threads),   CASE(vforks), CASE(library),
#ifdef __GLIBC__
    CASE(fiber),     CASE(fiber_handlers),
#endif
};

int main(int argc, char** argv) {
  seconds = argc > 1 ? strtod(argv[1], NULL) : 0;
  for (int word = 2; word < argc; ++word) {
    size_t i = 0;
    while (strcmp(cases[i].name, argv[word]) != 0)
      if (++i == sizeof cases / sizeof cases[0]) return 2;
    cases[i].run();
  }
  return 0;
}
