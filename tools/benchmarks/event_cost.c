/* event_cost page-faults|syscalls|calls COUNT PAUSE_NS: causes that event COUNT times, under 20 to 39 frames, and
 * prints the mean nanoseconds that each took. With pauses, a profiler can keep every one. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

enum { PAGE = 4096, PAGES = 1000, LEAST_DEPTH = 20 };
/* A longer one was preempted. */
enum { LONGEST_NS = 500000 };

static volatile char* pages;

static long now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

FRAME void fault(long number) { pages[number % PAGES * PAGE] = 1; }
FRAME void ask(long number) { syscall(SYS_getppid, number); }
FRAME long identity(long number) { return number; }
/* Like most functions, it begins with a push, which the kernel emulates under a probe. */
FRAME void probed(long number) { __asm__ volatile("" : : "r"(identity(number)), "r"(number)); }

FRAME long timed(void (*cause)(long), long number, long depth) {
  if (depth > 0) {
    long taken = timed(cause, number, depth - 1);
    __asm__ volatile("" : "+r"(taken));
    return taken;
  }
  const long start = now_ns();
  cause(number);
  return now_ns() - start;
}

int main(int argc, char** argv) {
  if (argc != 4) errx(2, "usage: event_cost page-faults|syscalls|calls COUNT PAUSE_NS");
  void (*cause)(long) = !strcmp(argv[1], "page-faults") ? fault : !strcmp(argv[1], "syscalls") ? ask : probed;
  const long count = atol(argv[2]), pause = atol(argv[3]);
  pages = mmap(0, (size_t)PAGES * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) err(1, "mmap");
  madvise((void*)pages, (size_t)PAGES * PAGE, MADV_NOHUGEPAGE);
  long total = 0, counted = 0;
  for (long number = 0; number < count; ++number) {
    if (cause == fault && number % PAGES == 0) madvise((void*)pages, (size_t)PAGES * PAGE, MADV_DONTNEED);
    const long taken = timed(cause, number, LEAST_DEPTH + rand() % LEAST_DEPTH);
    if (taken < LONGEST_NS) total += taken, ++counted;
    for (const long end = now_ns() + pause; now_ns() < end;) continue;
  }
  printf("%.1f\n", (double)total / (double)counted);
  return 0;
}
