/* many_mappings COUNT SECONDS: maps a page of its own code that many times, forks, and works in both processes. */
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
  const pid_t child = fork();
  among_mappings(strtod(argv[2], NULL));
  return child != 0 && wait(NULL) != child;
}
