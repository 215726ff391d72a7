/* malloc and its family. An allocation that is not sampled is a subtraction and a jump. */
#include "allocator.h"

#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>

#include "blocks.h"
#include "redirect.h"

#define STANDARD(X) \
  X(malloc) X(free) X(calloc) X(realloc) X(memalign) X(aligned_alloc) X(posix_memalign) X(valloc) X(pvalloc)
#define DECLARE(name) OWN(name);
STANDARD(DECLARE)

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
  /* Another thread may have redirected it to us meanwhile. */
#define FIND(name)                                   \
  void* const next_##name = dlsym(RTLD_NEXT, #name); \
  if (next_##name != (void*)own_##name) next.name = (__typeof__(next.name))next_##name;
  STANDARD(FIND)
  find_code();
  searching = false;
  if (__atomic_exchange_n(&found, true, __ATOMIC_ACQ_REL)) return true;
#define REDIRECT(name) redirect((void*)next.name, #name, (void*)own_##name, (void**)&next.name);
  STANDARD(REDIRECT)
  return true;
}

bool is_in_allocator(const void* address) {
  return !find_allocator() || ((uintptr_t)address >= next.code_start && (uintptr_t)address < next.code_end);
}

static void first_free(void* pointer) {
  if (find_allocator()) next.free(pointer);
}

static THREAD_LOCAL volatile bool was_called;

static void* sampled(void* pointer, size_t bytes) {
  was_called = true;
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

static void release(const void* pointer) {
  const struct block block = forget_block(pointer);
  if (block.address != 0) released(block.number, block.bytes);
}

__attribute__((noinline)) static void releasing_free(void* pointer) {
  release(pointer);
  next.free(pointer);
}

EXPORTED void free(void* pointer) {
  if (UNLIKELY(may_be_sampled(pointer)))
    releasing_free(pointer);
  else
    next.free(pointer);
}

/* It frees the old block and allocates one of the whole new size, whether or not that moves. */
typedef void* resize_function(void* pointer, size_t bytes, int flags);
__attribute__((noinline)) static void* sampling_resize(resize_function* resize, void* pointer, size_t bytes,
                                                       int flags) {
  if (!find_allocator()) return NULL;
  const struct block old = may_be_sampled(pointer) ? forget_block(pointer) : (struct block){0, 0, 0};
  void* const moved = resize(pointer, bytes, flags);
  const bool failed = moved == NULL && bytes != 0;
  if (old.address != 0 && !(failed && remember_block(old))) released(old.number, old.bytes);
  return counts_down(bytes) ? moved : sampled(moved, bytes);
}

static void* plain_resize(void* pointer, size_t bytes, int flags) {
  (void)flags;
  return next.realloc(pointer, bytes);
}

EXPORTED void* realloc(void* pointer, size_t bytes) {
  return !may_be_sampled(pointer) && counts_down(bytes) ? next.realloc(pointer, bytes)
                                                        : sampling_resize(plain_resize, pointer, bytes, 0);
}

EXPORTED void* reallocarray(void* pointer, size_t count, size_t each) {
  size_t bytes = 0;
  if (!__builtin_mul_overflow(count, each, &bytes)) return realloc(pointer, bytes);
  errno = ENOMEM;
  return NULL;
}

/* Some allocators have calls of their own, which programs mix with the standard ones. Each that frees takes at most
 * three words, and ignores the registers of those that it lacks. */
#define FREEING(X) X(dallocx) X(sdallocx) X(tc_free) X(tc_free_sized) X(mi_free) X(free_sized) X(free_aligned_sized)
#define DEFINE(name)                                                   \
  static void (*their_##name)(void*, size_t, size_t);                  \
  static void our_##name(void* pointer, size_t second, size_t third) { \
    if (UNLIKELY(may_be_sampled(pointer))) release(pointer);           \
    their_##name(pointer, second, third);                              \
  }
FREEING(DEFINE)

static void* (*their_mallocx)(size_t, int);
static void* our_mallocx(size_t bytes, int flags) {
  return counts_down(bytes) ? their_mallocx(bytes, flags) : sampled(their_mallocx(bytes, flags), bytes);
}
static resize_function* their_rallocx;
static void* our_rallocx(void* pointer, size_t bytes, int flags) {
  return sampling_resize(their_rallocx, pointer, bytes, flags);
}

/* Whatever stands before us may pass the call on, so only a call can tell. */
static bool gets_calls_of_malloc(void) {
  void* (*volatile const first_malloc)(size_t) = malloc;
  countdown = 0;
  was_called = false;
  free(first_malloc(1));
  return was_called;
}

__attribute__((constructor)) static void start_allocator(void) {
  find_allocator();
#define TAKE_OVER(name)                                                          \
  redirect((void*)next.malloc, #name, (void*)our_##name, (void**)&their_##name); \
  rebind((void*)their_##name, (void*)our_##name);
  FREEING(TAKE_OVER)
  TAKE_OVER(mallocx)
  TAKE_OVER(rallocx)
  if (!gets_calls_of_malloc()) skewless_heap_changed(0, 0, 0, SKL_HEAP_SHADOWED);
}
