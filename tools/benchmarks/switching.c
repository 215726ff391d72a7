/* switching SECONDS: two threads on one CPU take turns of 17 µs by the clock, which makes about 50,000 switches a
 * second. Prints the nanoseconds that a turn took beyond that: the median over batches of a thousand. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TURN_NS = 17000, BATCH = 1000, MOST_BATCHES = 1000 };
static sem_t turns[2];

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void take_turn(int own) {
  sem_wait(&turns[own]);
  for (const long end = now() + TURN_NS; now() < end;) continue;
  sem_post(&turns[!own]);
}

static void* partner(void* unused) {
  for (;;) take_turn(1);
  return unused;
}

static int compare(const void* a, const void* b) { return (int)(*(const long*)a - *(const long*)b); }

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  cpu_set_t only = {0};
  CPU_SET((size_t)sched_getcpu(), &only);
  /* Batch threads do not preempt each other, so every switch is a wait and a wake-up. */
  if (sched_setaffinity(0, sizeof only, &only) != 0 ||
      sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) != 0)
    return 1;
  sem_init(&turns[0], 0, 1);
  sem_init(&turns[1], 0, 0);
  pthread_t thread;
  pthread_create(&thread, NULL, partner, NULL);

  static long extra[MOST_BATCHES];
  size_t count = 0;
  for (const long end = now() + (long)(strtod(argv[1], NULL) * 1e9);
       count == 0 || (now() < end && count < MOST_BATCHES);) {
    const long begun = now();
    for (int i = 0; i < BATCH / 2; ++i) take_turn(0);
    extra[count++] = (now() - begun) / BATCH - TURN_NS;
  }
  qsort(extra, count, sizeof *extra, compare);
  printf("%ld\n", extra[count / 2]);
  return 0;
}
