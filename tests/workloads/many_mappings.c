/* many_mappings COUNT SECONDS: maps a page of its own code that many times, and works in two children. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

FRAME void among_mappings(double seconds) { burn(seconds); }

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int self = open("/proc/self/exe", O_RDONLY);
  for (long left = strtol(argv[1], NULL, 10); left > 0; --left)
    if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, self, 0) == MAP_FAILED) return 1;
  /* The parent may have been sampled before it had these mappings. A child has them all from its first sample. */
  for (int child = 0; child < 2; ++child) {
    if (fork() != 0) continue;
    among_mappings(strtod(argv[2], NULL));
    return 0;
  }
  while (wait(NULL) > 0) continue;
  return 0;
}
