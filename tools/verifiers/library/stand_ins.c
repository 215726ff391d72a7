/* What the verifier needs of the rest of the kernel, made from the C library. A definition leaves out the last
 * parameters where it has no use for them. `does_nothing` lists the functions that need no body. */
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int sysctl_perf_event_max_stack = 127;
unsigned nr_cpu_ids = 1;
unsigned long __cpu_possible_mask = 1;
unsigned __bitmap_weight(void) { return 1; } /* of that mask */

/* The kernel's address of an empty block is 16. */
static void* allocated(void* block) { return (size_t)block <= 16 ? NULL : block; }
static void* zeroed(size_t size) { return calloc(1, size + 1); }
static void* resized(void* block, size_t size) { return realloc(allocated(block), size + 1); }

#define UNUSED __attribute__((unused))

/* NOLINTBEGIN(bugprone-macro-parentheses): declarations */
/* Later kernels have a second name for each allocator. */
#define ALLOCATOR(name, parameters, result) \
  void* name parameters { return result; }  \
  void* name##_noprof parameters { return result; }
/* NOLINTEND(bugprone-macro-parentheses) */
#define BY_SIZE(name) ALLOCATOR(name, (size_t size), zeroed(size))
BY_SIZE(__alloc_percpu)
BY_SIZE(__alloc_percpu_gfp)
BY_SIZE(__kmalloc)
BY_SIZE(__kmalloc_large)
BY_SIZE(__kmalloc_node)
BY_SIZE(__kmalloc_node_track_caller)
BY_SIZE(__kvmalloc_node)
BY_SIZE(__vmalloc)
BY_SIZE(kmalloc_large)
BY_SIZE(kvmalloc_node)
BY_SIZE(pcpu_alloc)
BY_SIZE(vmalloc)
BY_SIZE(vzalloc)
ALLOCATOR(__alloc_pages, (void), zeroed(0))
ALLOCATOR(__kmalloc_cache, (UNUSED void* cache, UNUSED int flags, size_t size), zeroed(size))
ALLOCATOR(__kmalloc_cache_node, (UNUSED void* cache, UNUSED int flags, UNUSED int node, size_t size), zeroed(size))
ALLOCATOR(__vmalloc_node_range, (size_t size, size_t alignment), memset(memalign(alignment, size), 0, size))
ALLOCATOR(kmalloc_node_trace, (UNUSED void* cache, UNUSED int flags, UNUSED int node, size_t size), zeroed(size))
ALLOCATOR(kmalloc_trace, (UNUSED void* cache, UNUSED int flags, size_t size), zeroed(size))
ALLOCATOR(kmemdup, (const void* bytes, size_t size), memcpy(zeroed(size), bytes, size))
ALLOCATOR(krealloc, (void* block, size_t size), resized(block, size))
ALLOCATOR(kvrealloc, (void* block, size_t size), resized(block, size))
ALLOCATOR(vmap, (UNUSED void* pages, unsigned count), zeroed(count * 4096UL))
void* vmemdup_user(const void* bytes, size_t size) { return kmemdup(bytes, size); }
void* memdup_user(const void* bytes, size_t size) { return kmemdup(bytes, size); }
void kfree(void* block) { free(allocated(block)); }
void kvfree(void* block) { kfree(block); }
void vfree(void* block) { kfree(block); }
size_t ksize(void* block) { return malloc_usable_size(allocated(block)); }
size_t kmalloc_size_roundup(size_t size) { return size; }

long _copy_from_user(void* to, const void* from, size_t size) { return memcpy(to, from, size), 0; }
long _copy_to_user(void* to, const void* from, size_t size) { return memcpy(to, from, size), 0; }
long strncpy_from_user(char* to, const char* from, size_t size) { return (long)strnlen(strncpy(to, from, size), size); }
/* These take the value in %rax and the address in %rcx, and leave their result in %ecx. */
__asm__(
    ".globl __put_user_1, __put_user_4\n"
    "__put_user_1: mov %al, (%rcx); xor %ecx, %ecx; ret\n"
    "__put_user_4: mov %eax, (%rcx); xor %ecx, %ecx; ret");

const char* memchr_inv(const char* bytes, int value, size_t size) {
  for (const char* at = bytes; at < bytes + size; ++at)
    if (*at != (char)value) return at;
  return NULL;
}
int check_zeroed_user(const char* bytes, size_t size) { return !memchr_inv(bytes, 0, size); }
char* strnchr(const char* text, size_t size, int wanted) { return memchr(text, wanted, strnlen(text, size - 1) + 1); }
long strscpy(char* to, const char* from, size_t size) { return snprintf(to, size, "%s", from); }
long sized_strscpy(char* to, const char* from, size_t size) { return strscpy(to, from, size); }
char* bin2hex(char* to) { return to; }
void sort(void* base, size_t count, size_t size, __compar_fn_t compare) { qsort(base, count, size, compare); }

int vscnprintf(char* to, size_t size, const char* format, va_list arguments) {
  const int length = vsnprintf(to, size, format, arguments);
  return (size_t)length < size ? length : (int)size - 1;
}

int _printk(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = vfprintf(stderr, format, arguments);
  va_end(arguments);
  return length;
}

int capable(void) { return 1; }
int ns_capable(void) { return 1; }
int bpf_token_capable(void) { return 1; }

int idr_alloc_cyclic(void) {
  static int last;
  return ++last;
}

void missing_function(const char* name) {
  fprintf(stderr, "The verifier called %s. Define it in stand_ins.c, or list it in does_nothing.\n", name);
  abort();
}
