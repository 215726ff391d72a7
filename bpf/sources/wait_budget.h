/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which waits are kept, and what they cost.
 *
 * A CPU keeps every wait until it has kept a burst of them. From then on it keeps about one for every four periods of
 * the clock: all that reach a threshold, and shorter ones in proportion to their length. */
#pragma once

#include "abi/waits.h"
#include "state.h"

#define PERIODS_PER_KEPT_WAIT 4
#define BURST_OF_WAITS 512
#define WAITS_PER_DOUBLING 16
#define DOUBLINGS 12
/* Timing every switch would double its cost. A prime keeps step with no pattern of switches. */
#define TIMED_ONE_IN 61

struct switch_state {
  __u64 time;       /* of the switch that is under way, if the clock has been read for it */
  __u64 paid_until; /* when the waits that were kept so far are within the budget */
  __u64 events;
};

MAP(switch_states, BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(struct switch_state), 1);

/* The length from which a wait is sure to be kept; 0 while every one is. */
static __always_inline __u64 threshold_of(const struct switch_state* state, __u64 time) {
  const __u64 price = PERIODS_PER_KEPT_WAIT * settings.period_ns;
  const __u64 level = skl_debt_level(state->paid_until, time, BURST_OF_WAITS * price, WAITS_PER_DOUBLING * price);
  if (level == 0) return 0;
  return level <= DOUBLINGS ? SKL_LONG_WAIT_NS >> (DOUBLINGS + 1 - level) : SKL_LONG_WAIT_NS;
}

static __always_inline void pay_for_wait(struct switch_state* state, __u64 time, __u64 threshold) {
  if (threshold == SKL_LONG_WAIT_NS) return;
  state->paid_until = skl_pay(state->paid_until, time, PERIODS_PER_KEPT_WAIT * settings.period_ns);
}

/* The time that a part of a wait stands for, or 0 if it is not kept. A thread's short parts are laid end to end, and
 * one is kept wherever the time that the last stood for runs out. So their weights add up to their lengths, to within
 * one weight. The weights vary so as not to keep step with the program. */
static __always_inline __u64 weigh(__u64* due, __u64 length, __u64 threshold) {
  if (length >= threshold) return length;
  if (!*due) *due = 1 + bpf_get_prandom_u32() % threshold;
  const __u64 weight = *due > length ? 0 : threshold + bpf_get_prandom_u32() % (threshold / 2);
  *due += weight - length;
  return weight;
}

static __always_inline __u64 begin_timing(struct switch_state* state) {
  return ++state->events % TIMED_ONE_IN ? 0 : bpf_ktime_get_ns();
}

static __always_inline void end_timing(struct skl_waiter* waiter, __u64 begun) {
  if (begun) waiter->wait.cost_ns += TIMED_ONE_IN * (__u32)(bpf_ktime_get_ns() - begun);
}
