/* The sampled blocks of the allocator that are live, by address. */
#pragma once

#include "sampler.h"

struct block {
  uintptr_t address; /* 0: none */
  uint64_t number;
  uint64_t bytes;
};

enum { FILTER_CELLS = 1 << 20 };
extern struct PAGE_ALIGNED live_blocks {
  /* How many blocks fall into each cell. Neighbouring addresses share a cache line, as they do in the heap. */
  uint8_t filter[FILTER_CELLS];
  struct block* slots;
  size_t capacity; /* a power of two, or 0 */
  size_t count;
} live_blocks __attribute__((visibility("hidden")));

static inline uint8_t* filter_cell(uintptr_t address) { return &live_blocks.filter[address / 16 % FILTER_CELLS]; }

/* All that most frees pay. */
static inline bool may_be_sampled(const void* pointer) {
  return __atomic_load_n(filter_cell((uintptr_t)pointer), __ATOMIC_RELAXED) != 0;
}

/* False if there was no memory for it. */
bool remember_block(struct block block);
/* Call it before the allocator may hand the address to another thread. */
struct block forget_block(const void* pointer);
