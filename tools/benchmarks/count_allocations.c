/* Preloaded into a program, counts its allocations in the 8-byte file `allocations`. Its children are left alone. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* memory, size_t size);

static atomic_long before_start;
static atomic_long* allocations = &before_start;

void* malloc(size_t size) {
  ++*allocations;
  return __libc_malloc(size);
}

void* calloc(size_t count, size_t size) {
  ++*allocations;
  return __libc_calloc(count, size);
}

void* realloc(void* memory, size_t size) {
  ++*allocations;
  return __libc_realloc(memory, size);
}
__attribute__((constructor)) static void start(void) {
  unsetenv("LD_PRELOAD");
  const int file = open("allocations", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (ftruncate(file, sizeof *allocations) != 0) abort();
  allocations = mmap(NULL, sizeof *allocations, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}
