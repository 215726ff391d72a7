/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Maps and settings. The collector sets the sizes that are left at 1 here. */
#pragma once

#include "abi/budget.h"
#include "abi/code_scan.h"
#include "abi/process_lives.h"
#include "abi/scripts.h"
#include "kernel_types.h"
#include "map_types.h"
#include "walk/known_stack.h"
#include "walk/rule_cache.h"

const volatile struct skl_settings settings;

#define WINDOW_BYTES (2ULL * SKL_PAGE_BYTES)

/* Everything that a CPU needs for a sample. A sample finds the caches and the TLB cold, so all that it usually touches
 * but the window and the rules lies in the first page. It is in an ordinary array, because a per-CPU value is limited
 * to 32 KiB and cannot be mapped. Programs that use it run with interrupts off. */
struct cpu_state {
  struct skl_counters counters;
  __u64 previous_tick_time;
  __u64 credit_ns; /* the time that the next sample stands for, so far */
  struct skl_brake brake;
  __u64 scheduler_timer; /* the address of the hrtimer of the CPU's tick, once it is known */
  __u32 ring_ns;
  __u32 bytes_until_fill_check; /* at the ring */

  /* A copy of the last process found, which spares a lookup in the hash map. */
  __u32 process_pid;
  __u64 process_edits;
  struct skl_process process;
  __u64 salt;
  struct skl_vm_code vm_code;
  /* Likewise from the map of processes that have an interpreter. */
  __u32 script_pid;
  __u32 has_script_process;
  __u64 script_edits;
  struct skl_script_process script_process;

  __u64 depth;       /* user frames so far */
  __u64 script_hash; /* of the script frames, or 0 if no reader ran */
  __u64 window_start;
  __u64 window_bytes;
  __u64 word;            /* the last one read */
  __u64 stack_top;       /* where the stack is likely to end */
  __u64 top_above_hole;  /* the last such top that had an untouched page below it */
  __u64 irregular_depth; /* the frames up to the last that was not left by a plain step */
  __u64 candidate;       /* the number of the known frame that the walk may meet next */
  __u64 candidate_sp;    /* all ones if there is none */
  __u64 candidate_fp;
  struct skl_frame frame;
  struct skl_rule rule;
  struct skl_mapping mapping; /* the last one found */
  __u64 hash;
  struct skl_registers registers; /* filled only when needed */
  struct other_rule other_rules[OTHER_CACHE_ENTRIES];

  struct skl_sample sample;
  __u64 frames[SKL_MAX_FRAMES + SKL_MAX_KERNEL_FRAMES + 1];
  struct known_step steps[SKL_MAX_FRAMES]; /* one for each of the user frames */
  struct skl_scan scan;
  __u64 window[WINDOW_BYTES / 8] __attribute__((aligned(SKL_PAGE_BYTES)));
  struct plain_rule plain_rules[1 << PLAIN_CACHE_BITS][2];
  struct known_stack known_stacks[SKL_KNOWN_STACKS];
} __attribute__((aligned(SKL_PAGE_BYTES)));

SHARED_ARRAY(cpus, sizeof(struct cpu_state), 1);
SHARED_ARRAY(targets, SKL_TARGETS_PER_PAGE, 1);
SHARED_ARRAY(mappings, sizeof(struct skl_mapping), SKL_MAX_MAPPINGS);
SHARED_ARRAY(table_pages, SKL_WORDS_PER_PAGE * 4, 1);
SHARED_ARRAY(rules, sizeof(struct skl_rule), SKL_MAX_RULES);

MAP(processes, BPF_MAP_TYPE_HASH, sizeof(struct skl_process), SKL_MAX_PROCESSES);

MAP(target_cgroup, BPF_MAP_TYPE_CGROUP_ARRAY, sizeof(__u32), SKL_MAX_TARGET_CGROUPS);
