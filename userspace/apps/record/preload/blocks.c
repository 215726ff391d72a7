#include "blocks.h"

struct live_blocks live_blocks;

static size_t home_of(uintptr_t address) { return (address * 0x9e3779b97f4a7c15 >> 32) & (live_blocks.capacity - 1); }

/* Its own, or the empty one that it would get. */
static struct block* slot_of(uintptr_t address) {
  size_t at = home_of(address);
  while (live_blocks.slots[at].address != 0 && live_blocks.slots[at].address != address)
    at = (at + 1) & (live_blocks.capacity - 1);
  return &live_blocks.slots[at];
}

static bool make_room(void) {
  struct block* const old = live_blocks.slots;
  const size_t old_capacity = live_blocks.capacity;
  if (2 * live_blocks.count < old_capacity) return true;
  const size_t capacity = old_capacity == 0 ? 512 : 2 * old_capacity;
  struct block* const slots = map_table(capacity * sizeof *slots);
  if (slots == NULL) return false;
  live_blocks.slots = slots;
  live_blocks.capacity = capacity;
  for (size_t at = 0; at < old_capacity; ++at)
    if (old[at].address != 0) *slot_of(old[at].address) = old[at];
  unmap_table(old, old_capacity * sizeof *old);
  return true;
}

/* A cell that has once been full stays so. */
static void count_block(uintptr_t address, int change) {
  uint8_t* const cell = filter_cell(address);
  if (*cell != UINT8_MAX) __atomic_store_n(cell, (uint8_t)(*cell + change), __ATOMIC_RELAXED);
  live_blocks.count += (size_t)change;
}

/* Moves up the blocks that had to go past the slot. */
static void vacate(struct block* slot) {
  const size_t mask = live_blocks.capacity - 1;
  size_t hole = (size_t)(slot - live_blocks.slots);
  for (size_t at = (hole + 1) & mask; live_blocks.slots[at].address != 0; at = (at + 1) & mask) {
    if (((at - home_of(live_blocks.slots[at].address)) & mask) < ((at - hole) & mask)) continue;
    live_blocks.slots[hole] = live_blocks.slots[at];
    hole = at;
  }
  live_blocks.slots[hole].address = 0;
}

bool remember_block(struct block block) {
  if (!lock_tables()) return false;
  struct block stale = {0, 0, 0};
  const bool has_room = make_room();
  if (has_room) {
    struct block* const slot = slot_of(block.address);
    stale = *slot;
    if (stale.address == 0) count_block(block.address, 1);
    *slot = block;
  }
  unlock_tables();
  if (stale.address != 0) {
    released(stale.number, stale.bytes);
    skewless_heap_changed(0, 0, 0, SKL_HEAP_BYPASSED);
  }
  return has_room;
}

struct block forget_block(const void* pointer) {
  struct block found = {0, 0, 0};
  if (pointer == NULL || !lock_tables()) return found;
  struct block* const slot = live_blocks.count != 0 ? slot_of((uintptr_t)pointer) : NULL;
  if (slot != NULL && slot->address != 0) {
    found = *slot;
    vacate(slot);
    count_block(found.address, -1);
  }
  unlock_tables();
  return found;
}

__attribute__((constructor)) static void start_blocks(void) { wipe_on_fork(&live_blocks, sizeof live_blocks); }
