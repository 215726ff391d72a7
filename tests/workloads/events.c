/* Causes known numbers of events, each kind from a function of its own.
 *
 *   events faults|calls|switches|syscalls N    three quarters of N from `many`, and the rest from `few`
 *   events alternate N                         N calls each from `many` and `few`, in turn
 *   events crowd N                             N calls and N system calls in each of 12 threads on one CPU
 *   events reads N                             reads a page from the disk N times, and prints the major faults
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

enum { PAGE = 4096, PAGES_AT_ONCE = 100, CROWD = 12 };

FRAME void touch(long count) {
  for (; count > 0; count -= PAGES_AT_ONCE) {
    volatile char* pages = mmap(0, (size_t)PAGES_AT_ONCE * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) abort();
    for (long page = 0; page < PAGES_AT_ONCE && page < count; ++page) pages[page * PAGE] = 1;
    munmap((void*)pages, (size_t)PAGES_AT_ONCE * PAGE);
  }
}

FRAME long read_evicted(long count) {
  static char bytes[PAGE] = {1};
  const int file = open(".", O_TMPFILE | O_RDWR, 0600);
  if (write(file, bytes, PAGE) != PAGE || fsync(file) != 0) abort();
  struct rusage before, after;
  getrusage(RUSAGE_SELF, &before);
  while (count-- > 0) {
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    volatile char* page = mmap(0, PAGE, PROT_READ, MAP_PRIVATE, file, 0);
    if (page == MAP_FAILED || page[0] != 1) abort();
    munmap((void*)page, PAGE);
  }
  getrusage(RUSAGE_SELF, &after);
  return after.ru_majflt - before.ru_majflt;
}

/* The kernel emulates a nop, so a tick within the probe still finds the thread in this function. */
FRAME void probed(void) { __asm__ volatile("nop"); }

FRAME void call(long count) {
  while (count-- > 0) probed();
}

FRAME void nap(long count) {
  while (count-- > 0) usleep(200);
}

FRAME void ask(long count) {
  while (count-- > 0) syscall(count % 2 ? SYS_getppid : SYS_getpgid, 0);
}

FRAME void many(void (*work)(long), long count) { work(count); }
FRAME void few(void (*work)(long), long count) { work(count); }

FRAME void* member(void* count) {
  call(*(long*)count);
  ask(*(long*)count);
  return 0;
}

FRAME void crowd(long count) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET((size_t)sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  pthread_t threads[CROWD];
  for (int i = 0; i < CROWD; ++i) pthread_create(&threads[i], 0, member, &count);
  for (int i = 0; i < CROWD; ++i) pthread_join(threads[i], 0);
}

int main(int argc, char** argv) {
  for (int i = 1; i + 1 < argc; i += 2) {
    const long count = atol(argv[i + 1]);
    void (*work)(long) = 0;
    if (!strcmp(argv[i], "faults")) work = touch;
    if (!strcmp(argv[i], "calls")) work = call;
    if (!strcmp(argv[i], "switches")) work = nap;
    if (!strcmp(argv[i], "syscalls")) work = ask;
    if (work) {
      many(work, count - count / 4);
      few(work, count / 4);
    } else if (!strcmp(argv[i], "crowd")) {
      crowd(count);
    } else if (!strcmp(argv[i], "alternate")) {
      for (long round = 0; round < count; ++round) {
        many(call, 1);
        few(call, 1);
      }
    } else if (!strcmp(argv[i], "reads")) {
      printf("%ld\n", read_evicted(count));
    } else {
      return 2;
    }
  }
  return 0;
}
