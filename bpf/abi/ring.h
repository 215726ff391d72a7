/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The records in the ring buffer. */
#pragma once

#include "abi/maps.h"
#include "abi/registers.h"

enum skl_record_kind {
  SKL_RECORD_SAMPLE,      /* skl_sample, then its frames */
  SKL_RECORD_WAIT_STACK,  /* likewise; fills one of the thread's wait slots */
  SKL_RECORD_WAIT,        /* skl_wait */
  SKL_RECORD_RESUME,      /* skl_resume */
  SKL_RECORD_STACK_PAGE,  /* skl_stack_page */
  SKL_RECORD_WAKER_STACK, /* skl_sample, then its frames */
  SKL_RECORD_PROCESS,
  SKL_RECORD_SCRIPT_CODE,  /* skl_script_code */
  SKL_RECORD_SCRIPT_STACK, /* skl_script_stack */
  SKL_RECORD_RUN_TIME,     /* skl_run_time */
  SKL_RECORD_HEAP_RELEASE, /* skl_heap_release */
  SKL_RECORD_CHECK,        /* skl_sample, then its frames: of the sparse clock that checks the tick */
  SKL_RECORD_SOCKET_CALL,  /* skl_socket_call */
  SKL_RECORD_GOROUTINE,    /* skl_goroutine */
  SKL_RECORD_CGROUP_PATH,  /* skl_cgroup_path */
  SKL_RECORD_REPLY_STACK,  /* skl_sample, then its frames: where a socket call of the same time was made */
  SKL_RECORD_KINDS,
};

/* A program that can interrupt another walks in a state of its own. Each CPU has one for every context in use: that of
 * interrupts, that of a thread on its way back from a wait, that of a reply, and several for events. */
#define SKL_REPLY_CONTEXT 2
#define SKL_FIRST_EVENT_CONTEXT 3
#define SKL_EVENT_STATES 8

struct skl_record {
  __u64 time;
  __u32 state; /* the context times the number of possible CPUs, plus the CPU. Without a walk the context is 0. */
  __u32 kind;
};

enum skl_sample_flag {
  SKL_SAMPLE_FOLLOWS_PREVIOUS = 1,
  SKL_SAMPLE_PREEMPTED = 2,
  SKL_SAMPLE_SNAPSHOT_CUT = 4,
  SKL_SAMPLE_RETURN_ADDRESSES = 8, /* the kernel walked the user stack too, and gave it in its own way */
  SKL_SAMPLE_KNOWN = 16,           /* its user stack becomes the known one of its CPU and tid % SKL_KNOWN_STACKS */
  SKL_SAMPLE_IN_TICK = 32,         /* its kernel frames begin with those of the scheduler's tick */
};

#define SKL_KNOWN_STACKS 4

/* The kernel's own walk stops here, unless kernel.perf_event_max_stack is lower still. */
#define SKL_MAX_KERNEL_FRAMES 127

/* Frames follow, each part leaf first: the user's as skl_lookup_pc gives them, then the kernel's as it gives them. */
struct skl_sample {
  struct skl_record record;
  __u32 pid;
  __u32 tid;
  __u32 generation; /* of the mappings that the walk used, or 0 */
  __u32 walk_ns;
  __u16 ring_ns; /* what a recent sample on this CPU took to get into the ring */
  __u16 user_frames;
  __u8 kernel_frames;
  __u8 end; /* SKL_WALK_NEEDS_TABLE: a snapshot with the same time and state came before it */
  __u8 flags;
  union {
    __u8 slot;  /* of a wait's stack */
    __u8 event; /* of a sample; 0 for the CPU clock */
  };
  /* The rest is for running threads. */
  __u32 number;        /* of the event's samples that this state has put into the ring, from 1 */
  __u16 periods;       /* that it stands for */
  __u16 shared_frames; /* the outermost user frames, which are those of the known stack and are not sent */
};

/* A thread's CPU time as it exits, by the scheduler's count. */
struct skl_run_time {
  struct skl_record record;
  __u32 pid;
  __u32 tid;
  __u64 total_ns;
};

/* A snapshot is one of these, where the walk stopped, and then the pages of the stack above it. */
struct skl_resume {
  struct skl_record record;
  struct skl_identity identity;
  struct skl_frame frame;
  struct skl_registers registers;
};

#define SKL_PAGE_BYTES 4096
#define SKL_SNAPSHOT_PAGES 64
struct skl_stack_page {
  struct skl_record record;
  __u64 start; /* `bytes` runs from here to the end of the page */
  __u8 bytes[SKL_PAGE_BYTES];
};
