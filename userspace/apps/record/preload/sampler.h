/* The library that `record --heap` preloads. This part decides which allocations are sampled, and tells the kernel.
 * It shares nothing with the profiler, so a program cannot tell whether one is there. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "abi/heap.h"
#include "any_libc.h"

#define INTERVAL_VARIABLE "SKEWLESS_HEAP_INTERVAL"

#define EXPORTED __attribute__((visibility("default")))
/* Declares own_NAME, which is our function even where the program has one of that name too. */
#define OWN(name)                        \
  __asm__(".set own_" #name ", " #name); \
  extern void own_##name(void) __attribute__((visibility("hidden")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PAGE_ALIGNED __attribute__((aligned(65536))) /* the largest page of arm64 */

/* One more than the bytes that this thread may allocate unsampled; 0 until that has been drawn. */
extern THREAD_LOCAL size_t countdown;

/* All that most allocations pay. Where it is false, ask is_sampled(). */
static inline bool counts_down(size_t bytes) {
  if (UNLIKELY(bytes >= countdown)) return false;
  countdown -= bytes;
  return true;
}
/* True with a chance of 1 - e^(-bytes / interval), over both calls. */
bool is_sampled(size_t bytes);

/* A number that no other block of this process has had; never 0. */
uint64_t new_block(void);

/* The profiler has a probe on each of these. Part of a mapping may be released at a time. */
EXPORTED void skewless_heap_allocated(uint64_t block, uint64_t bytes);
EXPORTED void skewless_heap_changed(uint64_t block, uint64_t bytes, uint64_t address, uint64_t change);
static inline void released(uint64_t block, uint64_t bytes) {
  skewless_heap_changed(block, bytes, 0, SKL_HEAP_RELEASED);
}

/* One lock guards the tables of live blocks and mappings. Its holder gets no signals: a garbage collector may stop
 * every thread in a handler, and then map memory. It is refused to a thread that holds it already. In the child of a
 * fork it is open, and the tables are empty. */
bool lock_tables(void);
void unlock_tables(void);
/* For a table's own variables, which must be PAGE_ALIGNED. */
void wipe_on_fork(void* start, size_t bytes);
/* Zeroed memory for a table, or NULL. Neither changes errno. */
void* map_table(size_t bytes);
void unmap_table(void* table, size_t bytes);
