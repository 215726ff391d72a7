/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the collector and the programs that follow waits share. */
#pragma once

#include "abi/ring.h"

/* A wait of this length is kept at any rate of switching. */
#define SKL_LONG_WAIT_NS 64000000ULL
#define SKL_MAX_WAITING_THREADS 32768
#define SKL_MAX_CPUS 8192
/* The collector remembers this many of a thread's latest stacks. */
#define SKL_WAIT_SLOTS 8

enum skl_wait_flag {
  SKL_WAIT_NEW_THREAD = 1,  /* it has yet to run, and has no stack */
  SKL_WAIT_THROTTLED = 2,   /* its cgroup had used up its CPU time */
  SKL_WAIT_WAKER_STACK = 4, /* a SKL_RECORD_WAKER_STACK with the time `woken` and the tid `waker_tid` came before */
  SKL_WAIT_WOKEN_EARLY = 8, /* a wake-up came while it still had the CPU */
  SKL_WAIT_FOR_CLIENT = 16, /* it is for data on a connection that was accepted */
};

/* One stay off the CPU. Its two parts are sampled apart, and a weight is the time that a part stands for, or 0. */
struct skl_wait {
  struct skl_record record; /* when it ended */
  __u64 since;              /* 0 while the thread runs */
  __u64 woken;              /* `since` if it never blocked; 0 while it is blocked */
  __u64 blocked_weight;
  __u64 runnable_weight;
  __u64 stack_time; /* of its SKL_RECORD_WAIT_STACK, or 0 if the kernel has sent none */
  __u32 pid;
  __u32 tid;
  __u32 flags;
  __u32 skipped; /* the thread's waits since its last record */
  __u32 cost_ns; /* of following those and this one */
  __u32 waker_tid;
  char waker_name[16];
};

/* A thread that is followed, by the address of its task. */
struct skl_waiter {
  struct skl_wait wait;
  __u64 blocked_due; /* the time in short parts until the next is kept */
  __u64 runnable_due;
  __u16 waited_long; /* when it last blocked */
  __u16 walked_after_long;
  __u32 next_slot;
  __u64 slot_hash[SKL_WAIT_SLOTS];
  __u64 slot_time[SKL_WAIT_SLOTS];
};

/* What the task iterator tells of a thread that is off the CPU. Its kernel frames follow. */
struct skl_sleeper {
  __u64 task;
  /* Of a thread that is not followed, this has only the ids, the CPU, and `woken` if it is runnable. */
  struct skl_wait wait;
  struct skl_frame frame; /* all 0 without a user stack */
  __u64 stack_top;        /* as far as the kernel can tell */
  __u64 kernel_frames;
};
