/* plugin_host ROUNDS SECONDS A.so B.so: loads, runs and unloads each in turn, and prints where each was loaded. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

static inline __attribute__((always_inline)) void use(const char* path, double seconds) {
  void* library = dlopen(path, RTLD_NOW);
  if (!library) exit(1);
  void (*run)(double) = (void (*)(double))dlsym(library, "plugin_run");
  printf("%lx\n", (unsigned long)run >> 12);
  run(seconds);
  dlclose(library);
}

FRAME void use_a(const char* path, double seconds) { use(path, seconds); }
FRAME void use_b(const char* path, double seconds) { use(path, seconds); }

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  for (long round = strtol(argv[1], NULL, 10); round > 0; --round) {
    use_a(argv[3], strtod(argv[2], NULL));
    use_b(argv[4], strtod(argv[2], NULL));
  }
  return 0;
}
