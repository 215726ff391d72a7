/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Keeping the cost of sampling within a budget, by taking fewer samples that each stand for more. */
#pragma once

#include <linux/types.h>

#include "abi/inline.h"

/* The weight of a sample that stands for `amount`. What skl_sample::periods cannot hold is left for the next one. */
SKL_INLINE __u64 skl_periods(__u64 amount, __u64 period) {
  const __u64 periods = amount / period;
  return periods > 0xffff ? 0xffff : periods;
}

/* Events and waits are thinned by a token bucket, which is one word: the time at which all work so far is paid for.
 * Work costs the time in which the budget earns it back. This gives the bucket after such a payment. */
SKL_INLINE __u64 skl_pay(__u64 paid_until, __u64 time, __u64 price) {
  return (paid_until > time ? paid_until : time) + price;
}

/* 0 while the debt is at most `burst`. Then 1, and 1 more for each `step` of debt. Whoever halves the rate for each
 * level finds the one that the budget pays for. */
SKL_INLINE __u64 skl_debt_level(__u64 paid_until, __u64 time, __u64 burst, __u64 step) {
  const __s64 debt = (__s64)(paid_until - time - burst);
  return debt <= 0 ? 0 : (__u64)debt / step + 1;
}

/* A clock's rate is set by the collector, which needs a CPU to do so. The brake leaves it one when stacks suddenly
 * become slow to walk: it holds from when more than `limit` has been spent in a window until that window's end. */
#define SKL_BRAKE_WINDOW_NS 20000000

struct skl_brake {
  __u64 window_start;
  __u64 spent_before;
};

SKL_INLINE int skl_is_braking(struct skl_brake* brake, __u64 time, __u64 spent, __u64 limit) {
  if (time - brake->window_start > SKL_BRAKE_WINDOW_NS) {
    brake->window_start = time;
    brake->spent_before = spent;
  }
  return spent - brake->spent_before > limit;
}

/* The collector's part, for clocks and counters: to take one sample in how many, so that `cost` shrinks to
 * `affordable`. The limit keeps a sample's weight well within skl_periods(). */
SKL_INLINE __u32 skl_divisor(double cost, double affordable) {
  const double needed = __builtin_ceil(cost / affordable);
  return needed < 1 ? 1 : needed > 10000 ? 10000 : (__u32)needed;
}
