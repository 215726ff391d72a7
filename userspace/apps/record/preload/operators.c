/* C++'s new and delete. Those of a C++ library call malloc and free, where we see them, so we only pass the call on.
 * Those of jemalloc and tcmalloc do not, so there we call malloc and free in their place. We do so too where the
 * program began without any, and has loaded a module that has them. */
#include <stdlib.h>

#include "allocator.h"
#include "sampler.h"

/* Each operator takes at most three words, and ignores the registers of those that it lacks. */
typedef void* operator_function(uintptr_t first, uintptr_t second, uintptr_t third);

/* Its mangled name, and what does its work. */
#define OPERATORS(X)                                                        \
  X(_Znwm, allocate)                                                        \
  X(_Znam, _Znwm)                                                           \
  X(_ZnwmRKSt9nothrow_t, allocate_or_null)                                  \
  X(_ZnamRKSt9nothrow_t, _ZnwmRKSt9nothrow_t)                               \
  X(_ZnwmSt11align_val_t, allocate_aligned)                                 \
  X(_ZnamSt11align_val_t, _ZnwmSt11align_val_t)                             \
  X(_ZnwmSt11align_val_tRKSt9nothrow_t, allocate_aligned_or_null)           \
  X(_ZnamSt11align_val_tRKSt9nothrow_t, _ZnwmSt11align_val_tRKSt9nothrow_t) \
  X(_ZdlPv, release)                                                        \
  X(_ZdaPv, _ZdlPv)                                                         \
  X(_ZdlPvm, _ZdlPv)                                                        \
  X(_ZdaPvm, _ZdaPv)                                                        \
  X(_ZdlPvRKSt9nothrow_t, _ZdlPv)                                           \
  X(_ZdaPvRKSt9nothrow_t, _ZdaPv)                                           \
  X(_ZdlPvSt11align_val_t, release)                                         \
  X(_ZdaPvSt11align_val_t, _ZdlPvSt11align_val_t)                           \
  X(_ZdlPvmSt11align_val_t, _ZdlPvSt11align_val_t)                          \
  X(_ZdaPvmSt11align_val_t, _ZdaPvSt11align_val_t)                          \
  X(_ZdlPvSt11align_val_tRKSt9nothrow_t, _ZdlPvSt11align_val_t)             \
  X(_ZdaPvSt11align_val_tRKSt9nothrow_t, _ZdaPvSt11align_val_t)

static void find_operators(void);

#define DEFINE(name, work)                                          \
  static void* first##name(uintptr_t a, uintptr_t b, uintptr_t c);  \
  static operator_function* next##name = first##name;               \
  static void* first##name(uintptr_t a, uintptr_t b, uintptr_t c) { \
    find_operators();                                               \
    return next##name(a, b, c);                                     \
  }                                                                 \
  EXPORTED void* name(uintptr_t a, uintptr_t b, uintptr_t c) { return next##name(a, b, c); }
OPERATORS(DEFINE)

/* Memory has run out. Only the real operator knows the new-handler, and can throw. */
static operator_function* real_operator(const char* name, const void* caller) {
  void* found = dlsym(RTLD_NEXT, name);
  Dl_info module = {0};
  const char* const files[] = {dladdr(caller, &module) != 0 ? module.dli_fname : NULL, "libstdc++.so.6", "libc++.so.1"};
  for (size_t at = 0; found == NULL && at < sizeof files / sizeof *files; ++at) {
    void* const file = files[at] != NULL && *files[at] != '\0' ? dlopen(files[at], RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (file != NULL) found = dlsym(file, name);
  }
  if (found == NULL) abort();
  return (operator_function*)found;
}

static void* aligned(size_t bytes, size_t alignment) {
  void* pointer = NULL;
  return posix_memalign(&pointer, alignment < sizeof pointer ? sizeof pointer : alignment, bytes) == 0 ? pointer : NULL;
}

#define ALLOCATE(function, name, attempt)                                                                       \
  static void* function(uintptr_t bytes, uintptr_t second, uintptr_t third) {                                   \
    void* const pointer = attempt;                                                                              \
    return pointer != NULL ? pointer : real_operator(#name, __builtin_return_address(0))(bytes, second, third); \
  }
ALLOCATE(allocate, _Znwm, malloc(bytes))
ALLOCATE(allocate_or_null, _ZnwmRKSt9nothrow_t, malloc(bytes))
ALLOCATE(allocate_aligned, _ZnwmSt11align_val_t, aligned(bytes, second))
ALLOCATE(allocate_aligned_or_null, _ZnwmSt11align_val_tRKSt9nothrow_t, aligned(bytes, second))

static void* release(uintptr_t pointer, uintptr_t second, uintptr_t third) {
  (void)second, (void)third;
  free((void*)pointer);
  return NULL;
}

/* Before main, since dlsym takes a lock and replaces what dlerror has given out. */
__attribute__((constructor)) static void find_operators(void) {
  if (next_Znwm != first_Znwm) return;
  const void* const plain_new = dlsym(RTLD_NEXT, "_Znwm");
  const bool stand_in = plain_new == NULL || is_in_allocator(plain_new);
#define FIND(name, work)                                                      \
  next##name = stand_in ? NULL : (operator_function*)dlsym(RTLD_NEXT, #name); \
  if (next##name == NULL) next##name = work;
  OPERATORS(FIND)
  dlerror();
}
