/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the collector and the programs that sample events share. */
#pragma once

#include "abi/heap_probes.h"
#include "abi/ring.h"

/* They are numbered from 1, as in the recording. */
#define SKL_MAX_EVENTS 16

/* Fixed before the programs are loaded. */
struct skl_event_settings {
  __u64 occurrences_per_period[SKL_MAX_EVENTS];
  __u64 price;         /* the time that pays for 16 ns of one event's samples on one CPU */
  __u64 heap_interval; /* bytes */
  __u64 managed_interval;
  __u32 syscalls; /* the number of that event */
  __u32 page_bytes;
  __u32 has_uprobe_sessions;
  __u32 unused;
};

/* Two events send words of their own in the place of kernel frames: an allocation its skl_allocation, and a system
 * call its number, to which a 32-bit program adds SKL_SYSCALL_32_BIT. */
#define SKL_SYSCALL_NUMBERS 0x10000
#define SKL_SYSCALL_32_BIT SKL_SYSCALL_NUMBERS

/* Any skl_heap_change, of which a release is the commonest. */
struct skl_heap_release {
  struct skl_record record;
  __u32 pid;
  __u32 tid;
  __u64 block;
  __u64 bytes;
  __u64 address;
  __u64 change;
};

struct skl_event_tally {
  __u64 occurred;
  __u64 covered; /* those that a sample has stood for */
  __u64 gap;     /* the next sample is due when this many are not */
};

struct skl_event_counters {
  __u64 taken;
  __u64 ring_full; /* these two are among the taken */
  __u64 no_state;
  __u64 paid_until;             /* when the samples so far are within the budget */
  __u32 sent[SKL_EVENT_STATES]; /* the number of the last sample that each state put into the ring */
};

/* Each system call is thinned by itself, so that a storm of one hides no other. */
#define SKL_SYSCALL_TALLIES 512

/* One for each CPU. */
struct skl_cpu_events {
  /* The collector sets these two. */
  __u32 is_sampled;
  __u32 backlog_doublings; /* of the gap between samples, while too many wait for their tables */
  __u64 releases_lost;
  __s32 claims[SKL_EVENT_STATES];
  struct skl_event_counters counters[SKL_MAX_EVENTS];
  struct skl_event_tally tallies[SKL_MAX_EVENTS + SKL_SYSCALL_TALLIES];
} __attribute__((aligned(64)));
