/* A service that leaks 1 MB a second beside a hundred times that churn, a scratch buffer and a cache that is full.
 *
 *   leaking serve BYTES   with blocks of that size for its requests. It makes the file `ready` once its cache is full.
 *   leaking loop          only allocates and frees, and prints the time and its count of pairs every 20 ms or so
 *   leaking loop keeping  likewise, and keeps a few large blocks for a quarter of a million pairs each */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FRAME __attribute__((noinline))
enum { ENTRY_BYTES = 1000, CACHE_ENTRIES = 500 };

static void* volatile seen;
static void* cache[CACHE_ENTRIES];

FRAME void leak_session(void) { seen = malloc(ENTRY_BYTES); }
FRAME void* fill_cache(void) { return seen = malloc(ENTRY_BYTES); }
FRAME void* take_scratch(void) { return seen = malloc(4 << 20); }
FRAME void handle_request(size_t bytes) {
  for (size_t done = 0; done < 100 * ENTRY_BYTES; done += bytes) free(seen = malloc(bytes));
}

static void serve(size_t bytes) {
  void* scratch = NULL;
  for (size_t entry = 0; entry < CACHE_ENTRIES; ++entry) cache[entry] = fill_cache();
  fclose(fopen("ready", "w"));
  struct timespec next;
  clock_gettime(CLOCK_MONOTONIC, &next);
  for (size_t request = 0;; ++request) {
    handle_request(bytes);
    leak_session();
    free(cache[request % CACHE_ENTRIES]);
    cache[request % CACHE_ENTRIES] = fill_cache();
    if (request % 100 == 0) {
      free(scratch);
      scratch = take_scratch();
    }
    next.tv_sec += (next.tv_nsec + 1000000) / 1000000000;
    next.tv_nsec = (next.tv_nsec + 1000000) % 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
  }
}

FRAME void* keep_a_while(void) { return seen = malloc(1 << 16); }

FRAME void allocate_only(int keeps) {
  static void *held[64], *kept[2048];
  double printed = 0;
  fclose(fopen("ready", "w"));
  for (size_t pair = 0;; ++pair) {
    free(held[pair % 64]);
    held[pair % 64] = malloc(16 + pair * 8 % 104);
    if (pair % 128 != 0) continue;
    if (keeps) {
      free(kept[pair / 128 % 2048]);
      kept[pair / 128 % 2048] = keep_a_while();
    }
    if (pair % 2048 != 0) continue;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    const double seconds = (double)time.tv_sec + (double)time.tv_nsec / 1e9;
    if (seconds - printed < 0.02) continue;
    printf("%f %zu\n", printed = seconds, pair);
    fflush(stdout);
  }
}

int main(int count, char** arguments) {
  if (count == 3 && strcmp(arguments[1], "serve") == 0) serve(strtoul(arguments[2], NULL, 10));
  if (count >= 2 && strcmp(arguments[1], "loop") == 0) allocate_only(count > 2);
  return 2;
}
