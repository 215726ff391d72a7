/* mergeable: offers the kernel 16 MiB to search for equal pages, and waits to be killed. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void) {
  const size_t size = 16 << 20;
  char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED || madvise(memory, size, MADV_MERGEABLE) != 0) return 1;
  for (size_t at = 0; at < size; at += 4096) memcpy(memory + at, &at, sizeof at);
  return pause();
}
