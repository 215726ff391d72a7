/* waiting shares SECONDS: a thread computes 30% of the time, sleeps 50% and waits for a lock 20%. It prints the seconds
 *                         that each really took.
 * waiting ping-pong SECONDS: two threads wake each other as fast as they can; it prints the seconds.
 * waiting deep-ping-pong SECONDS: the same, with one of them 900 frames down.
 * waiting short-threads SECONDS: threads that sleep once and end, at least 50; it prints how many. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

static double wall_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t ping, pong;

FRAME void compute(void) {
  for (const double end = wall_seconds() + 0.03; wall_seconds() < end;) continue;
}
FRAME void doze(void) { usleep(50000); }
FRAME void wait_for_lock(void) {
  sem_post(&ping);
  sem_wait(&pong);
  pthread_mutex_lock(&lock);
  pthread_mutex_unlock(&lock);
}
FRAME void rally(void) {
  for (int i = 0; i < 100; ++i) {
    sem_post(&ping);
    sem_wait(&pong);
  }
}
FRAME void descend(int depth) { depth > 1 ? descend(depth - 1) : rally(); }
FRAME void deep_rally(void) { descend(900); }

static void* partner(void* holds_lock) {
  pthread_setname_np(pthread_self(), "partner");
  while (sem_wait(&ping) == 0) {
    if (holds_lock) pthread_mutex_lock(&lock);
    sem_post(&pong);
    if (!holds_lock) continue;
    usleep(20000);
    pthread_mutex_unlock(&lock);
  }
  return NULL;
}

static void* nap(void* unused) {
  usleep(1000);
  return unused;
}

static int run_short_threads(double seconds) {
  int count = 0;
  for (const double end = wall_seconds() + seconds; wall_seconds() < end || count < 50; ++count) {
    pthread_t thread;
    pthread_create(&thread, NULL, nap, NULL);
    pthread_join(thread, NULL);
  }
  printf("%d\n", count);
  return 0;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  if (strcmp(argv[1], "short-threads") == 0) return run_short_threads(strtod(argv[2], NULL));
  const int shares = strcmp(argv[1], "shares") == 0;
  sem_init(&ping, 0, 0);
  sem_init(&pong, 0, 0);
  pthread_t thread;
  pthread_create(&thread, NULL, partner, shares ? &lock : NULL);

  void (*const play)(void) = strcmp(argv[1], "deep-ping-pong") == 0 ? deep_rally : rally;
  void (*const parts[])(void) = {shares ? compute : play, doze, wait_for_lock};
  double took[3] = {0};
  for (const double end = wall_seconds() + strtod(argv[2], NULL); wall_seconds() < end;) {
    for (int i = 0; i < (shares ? 3 : 1); ++i) {
      const double start = wall_seconds();
      parts[i]();
      took[i] += wall_seconds() - start;
    }
  }
  printf("%f %f %f\n", took[0], took[1], took[2]);
  return 0;
}
