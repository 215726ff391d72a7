/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the collector and the programs that follow waits share. */
#pragma once

#include "abi/ring.h"

struct skl_wait {
  struct skl_record record; /* when it ended */
  __u64 since;
  __u32 pid;
  __u32 tid;
  __u32 slot;
  __u32 cost_ns;
};

/* A thread's waits. The stacks that it last waited in have slots, so that a wait can name its stack without sending it.
 */
#define SKL_MAX_WAITING_THREADS 32768
#define SKL_WAIT_SLOTS 8
struct skl_waiter {
  __u64 since; /* 0 while it runs */
  __u32 slot;
  __u32 pid;
  __u32 cost_ns; /* of the switches since its last record */
  __u32 next_slot;
  __u64 slot_hash[SKL_WAIT_SLOTS];
  __u64 slot_time[SKL_WAIT_SLOTS];
};

/* How many of a thread's imaginary clock ticks have come by this time. A wait counts for the ticks that fall in it, so
 * waits are sampled in proportion to their length. Each thread's clock has a phase of its own. */
static inline __u64 skl_wait_phase(__u32 tid, __u64 period) { return (tid * 0x9e3779b9ULL) % period; }
static inline __u64 skl_wait_ticks(__u64 time, __u32 tid, __u64 period) {
  return (time + skl_wait_phase(tid, period)) / period;
}
