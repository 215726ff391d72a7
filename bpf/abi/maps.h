/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the collector and the BPF programs share through maps. */
#pragma once

#include <linux/types.h>

enum skl_unwind_mode {
  SKL_UNWIND_TABLES,
  SKL_UNWIND_FRAME_POINTERS,
  SKL_UNWIND_LEAF,
  SKL_UNWIND_BY_KERNEL, /* the kernel's own frame-pointer walk, where reading user memory is not safe */
};

enum skl_filter { SKL_FILTER_PIDS, SKL_FILTER_CGROUP, SKL_FILTER_NONE };

/* Fixed before the programs are loaded, so that the verifier removes what is off. */
struct skl_settings {
  __u64 period_ns;
  __u64 ring_bytes;
  __u64 unsigned_bits; /* those of a return address that hold no signature */
  __u32 filter;
  __u32 unwind;
  __u32 nested_pids; /* we are not in the machine's first PID namespace */
  __u32 per_task;
  __u32 script_frames;
  __u32 brake_ns; /* a CPU skips ticks once samples have taken this much of SKL_BRAKE_WINDOW_NS */
  __u32 unused;
};

/* One byte for each possible pid: a task that is no target costs one load, and the set is never full. */
#define SKL_PID_LIMIT (4 << 20)
#define SKL_TARGETS_PER_PAGE 4096
enum skl_target { SKL_NOT_TARGET, SKL_TARGET, SKL_TARGET_AFTER_EXEC };

/* All tables lie in one array of words, cut into pages because old kernels limit the size of an element. */
#define SKL_WORDS_PER_PAGE 1024

/* A range of executable memory. */
#define SKL_TABLE_NOT_LOADED 0xffffffffU
struct skl_mapping {
  __u64 start;
  __u64 end;
  __u64 table_base; /* the address at which the table's block 0 would begin; or as step_jit.h says */
  __u32 table;      /* its first word. With no blocks: the number of the one rule, or SKL_TABLE_NOT_LOADED */
  __u32 blocks;
};
#define SKL_MAPPING_SEARCH_STEPS 16
#define SKL_MAX_MAPPINGS (1 << SKL_MAPPING_SEARCH_STEPS)

/* Tells a process from an earlier one with its pid, and from itself before an exec. If the collector leaves it 0,
 * the next sample fills it in. */
struct skl_identity {
  __u64 start_time;
  __u64 exec_id;
};

#define SKL_MAX_PROCESSES 8192
struct skl_process {
  struct skl_identity identity;
  __u32 generation;    /* new whenever its mappings are replaced; never 0 */
  __u32 trusted_since; /* rules found in this generation or a later one still hold */
  __u32 first_mapping;
  __u32 mapping_count;
  __u32 skip_snapshots; /* copies of its stack have not helped: label an unknown return address instead */
  __u32 woke_collector; /* a bit for each cause, which wakes it only once */
};

/* The first bytes of each CPU's state. */
struct skl_counters {
  __u64 taken;
  __u64 lost;
  __u64 loss_start; /* of those that the collector has not noted */
  __u64 loss_end;
  __u64 waits_lost;
  __u64 previous_tick; /* what the last tick was a sample of, or 0 */
  __u64 after_switch;  /* samples whose thread has not run all along since the last tick */
  __u64 program_ns;    /* spent on samples */
  __u64 process_edits; /* the collector counts its changes to the map of processes here, after making them */
  /* The collector sets these too. */
  __u32 ns_per_tick;   /* of the clock that samples this CPU */
  __u32 ns_per_sample; /* the least that a sample stands for: a multiple of the period */
  __u32 rides_tick;    /* that clock is the scheduler's */
  __u32 is_split;      /* several clocks share its ticks, so the time between two says nothing */
  __u32 script_epoch;  /* 0 until a reader of script frames is loaded */
  __u32 context;       /* which of its CPU's states this is */
  __u32 lost_noted;    /* `lost`, when the collector last looked */
};
