/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which occurrences of an event are sampled.
 *
 * All are, until the event's samples on a CPU have cost more than a burst above their budget, or the collector falls
 * behind. From then on the gap between samples doubles with the debt or the backlog, which finds the rate that can be
 * kept up. A sample stands for the occurrences since the one before.
 *
 * A program can be interrupted or preempted anywhere in here, so what must add up is changed by atomic additions. */
#pragma once

#include "abi/events.h"
#include "state.h"

const volatile struct skl_event_settings event_settings;

#define BURST_NS 100000000ULL
#define DEBT_PER_DOUBLING_NS 2000000ULL
#define MOST_DOUBLINGS 14
/* A longer sample was preempted. */
#define LONGEST_SAMPLE_NS 250000
/* However cheap a sample is here, it has to be stored and read. This allows the highest rate of a clock. */
#define LEAST_PRICE_NS 10000
/* No gap is more than this part of what came before, so the occurrences after the last sample are under 1% of all. */
#define OCCURRENCES_PER_GAP 128
/* With a larger backlog, samples would soon be lost, so gaps may then be longer than OCCURRENCES_PER_GAP allows. */
#define SAFE_BACKLOG_DOUBLINGS 8

static __always_inline __u64 doubled(__u64 doublings) {
  return 1ULL << (doublings < MOST_DOUBLINGS ? doublings : MOST_DOUBLINGS);
}

/* How often the gap doubles because the collector is behind: once for each 32nd of the ring that is full beyond the
 * quarter at which the collector is woken. */
static __always_inline __u64 backlog_doublings(const struct skl_cpu_events* events) {
  const __u64 parts_of_32 = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) / (settings.ring_bytes / 32);
  return events->backlog_doublings + (parts_of_32 > 8 ? parts_of_32 - 8 : 0);
}

/* The periods for each sample, on average. */
static __always_inline __u64 divisor_at(const struct skl_event_counters* counters, __u64 time, __u64 backlog) {
  const __u64 by_debt = skl_debt_level(counters->paid_until, time, BURST_NS, DEBT_PER_DOUBLING_NS);
  return doubled(by_debt > backlog ? by_debt : backlog);
}

static __always_inline void pay_for_sample(struct skl_event_counters* counters, __u64 time, __u64 cost_ns) {
  const __u64 price = (cost_ns < LONGEST_SAMPLE_NS ? cost_ns : LONGEST_SAMPLE_NS) * event_settings.price / 16;
  const __u64 paid_until = skl_pay(counters->paid_until, time, price > LEAST_PRICE_NS ? price : LEAST_PRICE_NS);
  const __u64 latest = time + BURST_NS + MOST_DOUBLINGS * DEBT_PER_DOUBLING_NS;
  counters->paid_until = paid_until < latest ? paid_until : latest;
}

/* The occurrences are cut into periods, and a sample is taken at a random place in its period, so that it cannot keep
 * step with the program. It stands for the rest of that period too. */
static __always_inline __u64 place_in_period(__u64 period) {
  return period > 1 ? 1 + bpf_get_prandom_u32() % period : 1;
}

/* Counts the occurrences, and gives the periods since the last sample, or 0 if the gap is not over. */
static __always_inline __u64 count_occurrences(struct skl_event_tally* tally, __u64 occurrences, __u64 period) {
  __sync_fetch_and_add(&tally->occurred, occurrences);
  if (!tally->gap) tally->gap = place_in_period(period);
  const __s64 pending = (__s64)(*(volatile __u64*)&tally->occurred - *(volatile __u64*)&tally->covered);
  if (pending < (__s64)tally->gap) return 0;
  return skl_periods((__u64)pending + period - 1, period);
}

/* Whether a sample may be taken now. Under a large backlog, the gap must reach a part of all occurrences so far, which
 * grows from 1 / OCCURRENCES_PER_GAP to a half. So frequent events are thinned first, and rare ones last. */
static __always_inline bool is_within_budget(const struct skl_event_tally* tally, __u64 periods, __u64 period,
                                             __u64 backlog) {
  if (backlog <= SAFE_BACKLOG_DOUBLINGS || periods >= doubled(backlog)) return true;
  const __u64 gaps = OCCURRENCES_PER_GAP / doubled((backlog - SAFE_BACKLOG_DOUBLINGS) / 2);
  return periods * period >= tally->occurred / (gaps > 2 ? gaps : 2);
}

/* The gaps vary so as not to keep step with the program. */
static __always_inline void choose_gap(struct skl_event_tally* tally, __u64 divisor, __u64 period) {
  const __u64 longest = tally->occurred / OCCURRENCES_PER_GAP / period;
  const __u64 choices = 2 * divisor - 1 < longest ? 2 * divisor - 1 : longest;
  tally->gap = (choices > 1 ? bpf_get_prandom_u32() % choices * period : 0) + place_in_period(period);
}

/* An allocation's weight multiplies its bytes, so it is kept by a chance of its own, which grows with them. */
static __always_inline __u64 allocation_periods(__u64 divisor, __u64 bytes) {
  const __u64 interval = event_settings.heap_interval;
  const __u64 periods = bytes > interval ? divisor * interval / bytes : divisor;
  if (periods <= 1) return 1;
  return bpf_get_prandom_u32() % periods ? 0 : periods;
}
