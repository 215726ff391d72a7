/* generated_code map|dump|exec|exec-at-once: a JIT compiler in miniature.
 *
 * It calls run_first > [first_code] > spin_first, then puts second_code at the same address and calls
 * run_second > [second_code] > spin_second. "map" names them in a perf map, and "dump" in a jitdump whose last record
 * is cut short. "exec" runs the first half, then execs itself for the second, which leaves its code without a name.
 * "exec-at-once" does so after a moment, and the second half writes the perf map anew. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

/* Sets up a frame pointer and calls its argument. */
#ifdef __x86_64__
static const unsigned char kCode[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
static const uint32_t kCode[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif

static char* const kPlace = (char*)0x20000000;
static int dump = -1;
static const char* map_mode = "a";
static double first_seconds = 0.3;

static void put(const void* bytes, size_t size) {
  if (write(dump, bytes, size) != (ssize_t)size) abort();
}

static void open_dump(void) {
  char path[32];
  snprintf(path, sizeof path, "jit-%d.dump", getpid());
  dump = open(path, O_CREAT | O_RDWR, 0600);
  const uint32_t header[10] = {0x4a695444, 1, sizeof header, 0, 0, (uint32_t)getpid()};
  put(header, sizeof header);
  if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump, 0) == MAP_FAILED) abort();
}

static void announce(const char* name) {
  if (dump < 0) {
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE* map = fopen(path, map_mode);
    fprintf(map, "%p %zx %s\n", (void*)kPlace, sizeof kCode, name);
    fclose(map);
    return;
  }
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  const uint64_t size = 56 + strlen(name) + 1 + sizeof kCode;
  const uint64_t record[7] = {
      size << 32,  (uint64_t)(time.tv_sec * 1000000000 + time.tv_nsec), 0, (uint64_t)kPlace, (uint64_t)kPlace,
      sizeof kCode};
  put(record, sizeof record);
  put(name, strlen(name) + 1);
  put(kCode, sizeof kCode);
}

static void (*generate(const char* name))(void (*)(void)) {
  if (mmap(kPlace, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != kPlace)
    abort();
  memcpy(kPlace, kCode, sizeof kCode);
  __builtin___clear_cache(kPlace, kPlace + sizeof kCode);
  if (name != NULL) announce(name);
  return (void (*)(void (*)(void)))kPlace;
}

FRAME void spin_first(void) { burn(first_seconds); }
FRAME void spin_second(void) { burn(0.3); }
FRAME void run_first(void) { generate("first_code")(spin_first); }
FRAME void run_second(const char* name) { generate(name)(spin_second); }

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "map";
  if (strcmp(mode, "map-anew") == 0) map_mode = "w";
  if (strcmp(mode, "exec-at-once") == 0) first_seconds = 0.03;
  if (strcmp(mode, "after-exec") == 0 || strcmp(mode, "map-anew") == 0) {
    run_second(*map_mode == 'w' ? "second_code" : NULL);
    return 0;
  }
  if (strcmp(mode, "dump") == 0) open_dump();
  run_first();
  if (strcmp(mode, "exec-at-once") == 0) execl("/proc/self/exe", argv[0], "map-anew", (char*)NULL);
  if (strcmp(mode, "exec") == 0) {
    usleep(600000);
    execl("/proc/self/exe", argv[0], "after-exec", (char*)NULL);
  }
  run_second("second_code");
  const uint32_t torn[5] = {0, 100};
  if (dump >= 0) put(torn, sizeof torn);
  return 0;
}
