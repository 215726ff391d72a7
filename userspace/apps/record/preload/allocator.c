/* malloc and its family. An allocation that is not sampled is a subtraction and a jump. */
#include "allocator.h"

#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>

#include "blocks.h"

static void first_free(void* pointer);

/* A thread's first allocation never counts down, so it fills these in before it uses them. */
static struct {
  void* (*malloc)(size_t);
  void (*free)(void*);
  void* (*calloc)(size_t, size_t);
  void* (*realloc)(void*, size_t);
  void* (*memalign)(size_t, size_t);
  void* (*aligned_alloc)(size_t, size_t);
  int (*posix_memalign)(void**, size_t, size_t);
  void* (*valloc)(size_t);
  void* (*pvalloc)(size_t);
  uintptr_t code_start, code_end;
} next = {.free = first_free};

/* Not by dl_iterate_phdr, which a sanitizer replaces with a function that cannot be called yet. */
static void find_code(void) {
  Dl_info file = {0};
  if (dladdr((void*)next.malloc, &file) == 0) return;
  const ElfW(Ehdr)* const header = file.dli_fbase;
  const ElfW(Phdr)* const segments = (const void*)((const char*)header + header->e_phoff);
  next.code_start = (uintptr_t)header;
  uintptr_t bias = 0;
  for (const ElfW(Phdr)* segment = segments; segment != segments + header->e_phnum; ++segment) {
    if (segment->p_type != PT_LOAD) continue;
    if (segment->p_offset == 0) bias = next.code_start - segment->p_vaddr;
    next.code_end = bias + segment->p_vaddr + segment->p_memsz;
  }
}

/* False within dlsym, which in old C libraries tries to allocate and can do without. */
static bool find_allocator(void) {
  static bool found;
  static THREAD_LOCAL volatile bool searching;
  if (__atomic_load_n(&found, __ATOMIC_ACQUIRE)) return true;
  if (searching) return false;
  searching = true;
#define FIND(name) next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name)
  FIND(malloc), FIND(free), FIND(calloc), FIND(realloc), FIND(memalign), FIND(aligned_alloc), FIND(posix_memalign);
  FIND(valloc), FIND(pvalloc);
#undef FIND
  find_code();
  searching = false;
  __atomic_store_n(&found, true, __ATOMIC_RELEASE);
  return true;
}

bool is_in_allocator(const void* address) {
  return !find_allocator() || ((uintptr_t)address >= next.code_start && (uintptr_t)address < next.code_end);
}

static void first_free(void* pointer) {
  if (find_allocator()) next.free(pointer);
}

static void* sampled(void* pointer, size_t bytes) {
  if (!is_sampled(bytes) || pointer == NULL) return pointer;
  const struct block block = {(uintptr_t)pointer, new_block(), bytes};
  if (remember_block(block)) skewless_heap_allocated(block.number, bytes);
  return pointer;
}

/* The slow way is a function of its own, so that the quick one needs no stack frame. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it defines functions, and its arguments are lists */
#define ALLOCATING(name, parameters, arguments, bytes)                    \
  __attribute__((noinline)) static void* sampling_##name parameters {     \
    return find_allocator() ? sampled(next.name arguments, bytes) : NULL; \
  }                                                                       \
  EXPORTED void* name parameters { return counts_down(bytes) ? next.name arguments : sampling_##name arguments; }
/* NOLINTEND(bugprone-macro-parentheses) */

ALLOCATING(malloc, (size_t bytes), (bytes), bytes)
ALLOCATING(calloc, (size_t count, size_t each), (count, each), (count * each)) /* an overflow fails */
ALLOCATING(memalign, (size_t alignment, size_t bytes), (alignment, bytes), bytes)
ALLOCATING(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes), bytes)
ALLOCATING(valloc, (size_t bytes), (bytes), bytes)
ALLOCATING(pvalloc, (size_t bytes), (bytes), bytes)

EXPORTED int posix_memalign(void** result, size_t alignment, size_t bytes) {
  if (counts_down(bytes)) return next.posix_memalign(result, alignment, bytes);
  if (!find_allocator()) return ENOMEM;
  const int error = next.posix_memalign(result, alignment, bytes);
  sampled(error == 0 ? *result : NULL, bytes);
  return error;
}

__attribute__((noinline)) static void releasing_free(void* pointer) {
  const struct block block = forget_block(pointer);
  if (block.address != 0) skewless_heap_released(block.number, block.bytes);
  next.free(pointer);
}

EXPORTED void free(void* pointer) {
  if (UNLIKELY(may_be_sampled(pointer)))
    releasing_free(pointer);
  else
    next.free(pointer);
}

/* It frees the old block and allocates one of the whole new size, whether or not that moves. */
__attribute__((noinline)) static void* sampling_realloc(void* pointer, size_t bytes) {
  if (!find_allocator()) return NULL;
  const struct block old = may_be_sampled(pointer) ? forget_block(pointer) : (struct block){0, 0, 0};
  void* const moved = next.realloc(pointer, bytes);
  const bool failed = moved == NULL && bytes != 0;
  if (old.address != 0 && !(failed && remember_block(old))) skewless_heap_released(old.number, old.bytes);
  return counts_down(bytes) ? moved : sampled(moved, bytes);
}

EXPORTED void* realloc(void* pointer, size_t bytes) {
  return !may_be_sampled(pointer) && counts_down(bytes) ? next.realloc(pointer, bytes)
                                                        : sampling_realloc(pointer, bytes);
}

EXPORTED void* reallocarray(void* pointer, size_t count, size_t each) {
  size_t bytes = 0;
  if (!__builtin_mul_overflow(count, each, &bytes)) return realloc(pointer, bytes);
  errno = ENOMEM;
  return NULL;
}
