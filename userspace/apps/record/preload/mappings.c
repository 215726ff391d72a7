/* Anonymous mappings that the program makes itself. Those of the allocator would count its blocks twice. */
#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "allocator.h"
#include "redirect.h"
#include "sampler.h"

/* What is left of a mapping. Those that were not sampled are here too, since mremap may grow them. */
struct range {
  uintptr_t start;
  uintptr_t end;
  uint64_t block; /* 0: not sampled */
};

/* The highest first, as the kernel hands them out. */
static struct PAGE_ALIGNED {
  struct range* all;
  size_t capacity;
  size_t count;
} ranges;

/* Each stays the bare system call until the constructor has run: an allocator maps memory while it starts. */
static void* bare_mmap(void* address, size_t bytes, int protection, int flags, int fd, off_t offset) {
  return (void*)syscall(SYS_mmap, address, bytes, protection, flags, fd, offset);
}
static int bare_munmap(void* address, size_t bytes) { return (int)syscall(SYS_munmap, address, bytes); }
static __typeof__(mmap)* next_mmap = bare_mmap;
static __typeof__(munmap)* next_munmap = bare_munmap;
static __typeof__(mremap)* next_mremap;

static size_t whole_pages(size_t bytes) {
  const size_t page = (size_t)getpagesize();
  return (bytes + page - 1) / page * page;
}

/* The first range that starts below `address`. */
static size_t first_below(uintptr_t address) {
  size_t low = 0;
  for (size_t high = ranges.count; low < high;) {
    const size_t middle = low + (high - low) / 2;
    if (ranges.all[middle].start < address)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

/* The profiler looks at the pages of a measured block, so it must know where they are. */
static void tell_of_range(uint64_t block, uintptr_t start, size_t bytes) {
  if ((block & SKL_HEAP_MEASURED) != 0) skewless_heap_changed(block, bytes, start, SKL_HEAP_RANGE);
}

static size_t touched_bytes(uintptr_t start, uintptr_t end) {
  static unsigned char pages[16384]; /* under the lock */
  const size_t page = (size_t)getpagesize();
  const int before = errno;
  size_t touched = 0;
  if (end - start > SKL_HEAP_MOST_MEASURED) end = start + SKL_HEAP_MOST_MEASURED;
  for (size_t count; start < end; start += count * page) {
    count = (end - start) / page < sizeof pages ? (end - start) / page : sizeof pages;
    if (mincore((void*)start, count * page, pages) != 0) continue;
    for (size_t at = 0; at < count; ++at) touched += pages[at] & 1U;
  }
  errno = before;
  return touched * page;
}

/* The profiler would come too late for pages that are about to go. */
static void measure(uintptr_t start, uintptr_t end) {
  for (size_t at = first_below(end); at < ranges.count && ranges.all[at].end > start; ++at) {
    const struct range range = ranges.all[at];
    if ((range.block & SKL_HEAP_MEASURED) == 0) continue;
    const size_t touched = touched_bytes(range.start > start ? range.start : start, range.end < end ? range.end : end);
    skewless_heap_changed(range.block, touched, 0, SKL_HEAP_TOUCHED);
  }
}

static bool insert(struct range range) {
  if (ranges.count == ranges.capacity) {
    const size_t capacity = ranges.capacity == 0 ? 128 : 2 * ranges.capacity;
    struct range* const all = map_table(capacity * sizeof range);
    if (all == NULL) return false;
    if (ranges.count != 0) memcpy(all, ranges.all, ranges.count * sizeof range);
    unmap_table(ranges.all, ranges.capacity * sizeof range);
    ranges.all = all;
    ranges.capacity = capacity;
  }
  const size_t at = first_below(range.start);
  memmove(&ranges.all[at + 1], &ranges.all[at], (ranges.count++ - at) * sizeof range);
  ranges.all[at] = range;
  tell_of_range(range.block, range.start, range.end - range.start);
  return true;
}

/* Gives whether any of it was ours. */
static bool release(const void* address, size_t bytes) {
  const uintptr_t start = (uintptr_t)address;
  const uintptr_t end = start + whole_pages(bytes);
  bool any = false;
  for (size_t at; start < end && (at = first_below(end)) < ranges.count && ranges.all[at].end > start; any = true) {
    const struct range old = ranges.all[at];
    memmove(&ranges.all[at], &ranges.all[at + 1], (--ranges.count - at) * sizeof old);
    tell_of_range(old.block, old.start, 0);
    uint64_t gone = old.end - old.start;
    if (old.start < start && insert((struct range){old.start, start, old.block})) gone -= start - old.start;
    if (old.end > end && insert((struct range){end, old.end, old.block})) gone -= old.end - end;
    if (old.block != 0) released(old.block, gone);
  }
  return any;
}

/* Whatever was there before is gone, even if we did not see it go. */
static void mapped(void* address, size_t length, bool is_ours) {
  release(address, length);
  if (!is_ours) return;
  const size_t bytes = whole_pages(length);
  const uint64_t measured = bytes >= SKL_HEAP_LEAST_MEASURED ? SKL_HEAP_MEASURED : 0;
  const uint64_t block = !counts_down(bytes) && is_sampled(bytes) ? new_block() | measured : 0;
  if (block != 0) skewless_heap_allocated(block, bytes);
  if (!insert((struct range){(uintptr_t)address, (uintptr_t)address + bytes, block}) && block != 0)
    released(block, bytes);
}

EXPORTED void* mmap(void* wanted, size_t bytes, int protection, int flags, int fd, off_t offset) {
  void* const address = next_mmap(wanted, bytes, protection, flags, fd, offset);
  if (address == MAP_FAILED || is_in_allocator(__builtin_return_address(0)) || !lock_tables()) return address;
  /* Without access it only reserves addresses. */
  mapped(address, bytes, (flags & MAP_ANONYMOUS) != 0 && protection != PROT_NONE);
  unlock_tables();
  return address;
}
EXPORTED __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

/* The lock is held across these two calls, or another thread could map the addresses before they are released. A
 * library after us may allocate within them, and is then not sampled. */
EXPORTED int munmap(void* address, size_t bytes) {
  if (is_in_allocator(__builtin_return_address(0)) || !lock_tables()) return next_munmap(address, bytes);
  measure((uintptr_t)address, (uintptr_t)address + whole_pages(bytes));
  const int result = next_munmap(address, bytes);
  if (result == 0) release(address, bytes);
  unlock_tables();
  return result;
}

EXPORTED void* mremap(void* old, size_t old_bytes, size_t bytes, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  void* const wanted = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(rest, void*) : NULL;
  va_end(rest);
  const bool followed = !is_in_allocator(__builtin_return_address(0)) && lock_tables();
  if (followed) measure((uintptr_t)old, (uintptr_t)old + whole_pages(old_bytes));
  void* const address = next_mremap != NULL ? next_mremap(old, old_bytes, bytes, flags, wanted)
                                            : (void*)syscall(SYS_mremap, old, old_bytes, bytes, flags, wanted);
  if (!followed) return address;
  if (address != MAP_FAILED) mapped(address, bytes, release(old, old_bytes));
  unlock_tables();
  return address;
}

OWN(mmap);
OWN(munmap);
OWN(mremap);

__attribute__((constructor)) static void start_mappings(void) {
  wipe_on_fork(&ranges, sizeof ranges);
  next_mmap = (__typeof__(next_mmap))dlsym(RTLD_NEXT, "mmap");
  next_munmap = (__typeof__(next_munmap))dlsym(RTLD_NEXT, "munmap");
  next_mremap = (__typeof__(next_mremap))dlsym(RTLD_NEXT, "mremap");
  redirect((void*)next_mmap, "mmap", (void*)own_mmap, (void**)&next_mmap);
  redirect((void*)next_mmap, "mmap64", (void*)own_mmap, (void**)&next_mmap);
  redirect((void*)next_munmap, "munmap", (void*)own_munmap, (void**)&next_munmap);
  redirect((void*)next_mremap, "mremap", (void*)own_mremap, (void**)&next_mremap);
}

__attribute__((destructor)) static void measure_at_exit(void) {
  if (ranges.count == 0 || !lock_tables()) return;
  measure(0, UINTPTR_MAX);
  unlock_tables();
}
