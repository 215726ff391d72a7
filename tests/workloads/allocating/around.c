/* Frees and allocates by ways that do not lead to the first malloc of the process.
 *
 *   allocating_around deep MODULE    loads this file as a module, with RTLD_DEEPBIND
 *   allocating_around jemalloc       mixes jemalloc's own calls with the standard ones, if it is linked in
 *   allocating_around unseen         frees by a name that nobody replaces */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define FRAME __attribute__((noinline))
enum { UNIT = 1 << 16 };
void* volatile seen;

FRAME void module_frees(void* block) { free(block); }
FRAME void module_leaks(void) { seen = malloc(3 * (size_t)UNIT); }
FRAME void* host_allocates(void) { return seen = malloc(5 * (size_t)UNIT); }

__attribute__((weak)) void* mallocx(size_t bytes, int flags);
__attribute__((weak)) void* rallocx(void* block, size_t bytes, int flags);
__attribute__((weak)) void sdallocx(void* block, size_t bytes, int flags);
void __libc_free(void* block); /* NOLINT(bugprone-reserved-identifier) */

FRAME void by_mallocx(void) { seen = rallocx(mallocx(UNIT, 0), 2 * (size_t)UNIT, 0); }

int main(int count, char** arguments) {
  if (count > 2 && strcmp(arguments[1], "deep") == 0) {
    void* module = dlopen(arguments[2], RTLD_NOW | RTLD_DEEPBIND);
    ((void (*)(void*))dlsym(module, "module_frees"))(host_allocates());
    ((void (*)(void))dlsym(module, "module_leaks"))();
  } else if (count > 1 && strcmp(arguments[1], "jemalloc") == 0) {
    sdallocx(host_allocates(), 5 * (size_t)UNIT, 0);
    by_mallocx();
  } else {
    for (int round = 0; round < 10; ++round) __libc_free(host_allocates());
  }
  return 0;
}
