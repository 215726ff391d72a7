#include "sampler.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

THREAD_LOCAL size_t countdown;
static THREAD_LOCAL uint64_t random_state;
static THREAD_LOCAL bool holds_lock;

static uint64_t blocks_so_far;
static struct PAGE_ALIGNED {
  pthread_mutex_t mutex;
  uint64_t signals_of_holder; /* that it had blocked before */
} tables;

/* The kernel emulates a probed nop, which spares it a single step. */
__attribute__((noinline)) void skewless_heap_allocated(uint64_t block, uint64_t bytes) {
  __asm__ volatile("nop" : : "r"(block), "r"(bytes) : "memory");
}
__attribute__((noinline)) void skewless_heap_changed(uint64_t block, uint64_t bytes, uint64_t address,
                                                     uint64_t change) {
  __asm__ volatile("nop\n\tnop" : : "r"(block), "r"(bytes), "r"(address), "r"(change) : "memory");
}

uint64_t new_block(void) { return __atomic_add_fetch(&blocks_so_far, 1, __ATOMIC_RELAXED); }

/* 0 if there is none. The dynamic linker allocates before there is an environment. */
static uint64_t mean_interval(void) {
  static uint64_t known;
  uint64_t interval = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (interval != 0 || environ == NULL) return interval;
  for (const char* digit = getenv(INTERVAL_VARIABLE); digit != NULL && *digit >= '0' && *digit <= '9'; ++digit)
    interval = 10 * interval + (uint64_t)(*digit - '0');
  __atomic_store_n(&known, interval, __ATOMIC_RELAXED);
  return interval;
}

/* SplitMix64. */
static uint64_t next_random(void) {
  if (random_state == 0) {
    struct timespec time = {0, 0};
    clock_gettime(CLOCK_MONOTONIC, &time);
    random_state = ((uint64_t)time.tv_sec << 30 | (uint64_t)time.tv_nsec) ^ (uintptr_t)&random_state << 16;
  }
  uint64_t bits = random_state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

/* -ln(u) for a uniform u, to nine digits. The program may not have libm, and should not get it from us. */
static double exponential(void) {
  const uint64_t bits = next_random() | 1;
  const int halvings = __builtin_clzll(bits);
  const double fraction = (double)(bits << halvings >> 11) / (double)(1ULL << 53); /* from 1/2 up to 1 */
  const double z = (1 - fraction) / (1 + fraction);
  double series = 0;
  for (int power = 17; power > 0; power -= 2) series = series * z * z + 1.0 / power;
  return halvings * 0.6931471805599453 + 2 * z * series;
}

bool is_sampled(size_t bytes) {
  const uint64_t interval = mean_interval();
  if (interval == 0) {
    if (environ != NULL) countdown = SIZE_MAX;
    return false;
  }
  if (countdown == 0) {
    countdown = (size_t)(exponential() * (double)interval) + 1;
    if (counts_down(bytes)) return false;
  }
  countdown = (size_t)(exponential() * (double)interval) + 1;
  return true;
}

/* By the system call, since some runtimes put their own function in the place of the C library's. */
static uint64_t mask_signals(int how, uint64_t signals) {
  const int error = errno;
  uint64_t before = 0;
  syscall(SYS_rt_sigprocmask, how, &signals, &before, sizeof signals);
  errno = error;
  return before;
}

#define BIT_OF(signal) (1ULL << ((signal)-1))

bool lock_tables(void) {
  /* To block these would be fatal when the thread itself causes one. */
  const uint64_t faults =
      BIT_OF(SIGSEGV) | BIT_OF(SIGBUS) | BIT_OF(SIGILL) | BIT_OF(SIGFPE) | BIT_OF(SIGTRAP) | BIT_OF(SIGSYS);
  if (holds_lock) return false;
  const uint64_t before = mask_signals(SIG_BLOCK, ~faults);
  holds_lock = true;
  pthread_mutex_lock(&tables.mutex);
  tables.signals_of_holder = before;
  return true;
}

void unlock_tables(void) {
  const uint64_t before = tables.signals_of_holder;
  pthread_mutex_unlock(&tables.mutex);
  holds_lock = false;
  mask_signals(SIG_SETMASK, before);
}

void wipe_on_fork(void* start, size_t bytes) {
  const int before = errno;
  syscall(SYS_madvise, start, bytes, MADV_WIPEONFORK);
  errno = before;
}

/* By system calls, since the functions of these names are ours or the allocator's. */
void* map_table(size_t bytes) {
  const int before = errno;
  void* table = (void*)syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
  if (table != MAP_FAILED) wipe_on_fork(table, bytes);
  errno = before;
  return table != MAP_FAILED ? table : NULL;
}

void unmap_table(void* table, size_t bytes) {
  const int before = errno;
  if (table != NULL) syscall(SYS_munmap, table, bytes);
  errno = before;
}

/* Otherwise all the children of a server would sample the same allocation, or none. */
static void draw_afresh(void) { countdown = random_state = 0; }

__attribute__((constructor)) static void start_sampler(void) {
  mean_interval(); /* before the program can clear its environment */
  wipe_on_fork(&tables, sizeof tables);
  call_in_forked_child(draw_afresh);
}
