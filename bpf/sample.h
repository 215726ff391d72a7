/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Putting a sample together in the CPU's state, and sending it. */
#pragma once

#include "walk/script_frames.h"
#include "walk/snapshot.h"
#include "walk/walk.h"

const volatile __u32 possible_cpus;

static __always_inline void begin_sample(struct cpu_state* cpu, __u64 time, __u32 number, __u32 pid, __u32 tid) {
  cpu->sample = (struct skl_sample){.record = {.time = time, .state = number}, .pid = pid, .tid = tid};
  cpu->depth = cpu->script_hash = 0;
}

static __always_inline void add_kernel_frames(struct cpu_state* cpu, void* context) {
  __u64 depth = cpu->depth;
  SKL_OPAQUE(depth);
  if (depth > SKL_MAX_FRAMES) return;
  const long bytes = bpf_get_stack(context, &cpu->frames[depth], SKL_MAX_KERNEL_FRAMES * 8, 0);
  cpu->sample.kernel_frames = bytes > 0 ? (__u8)((__u64)bytes / 8) : 0;
}

/* Kernel threads have none. Nor has a process that is exiting, or between two programs in an exec: the registers that
 * it saved belong to memory that is gone. */
static __always_inline bool has_user_stack(struct task_struct* task) {
  return !(task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER)) && task->mm && task->mm->end_code;
}

/* Leaves the collector's entry for the process in cpu->process, if it has one for this very program. */
static __always_inline bool find_process(struct cpu_state* cpu, struct task_struct* task) {
  const __u64 edits = *(volatile __u64*)&cpu->counters.process_edits;
  if (cpu->process_pid != cpu->sample.pid || cpu->process_edits != edits) {
    struct skl_process* process = element(&processes, cpu->sample.pid);
    if (!process) return false;
    if (!process->identity.start_time) process->identity = identity_of(task);
    if (process->generation != cpu->process.generation) cpu->mapping.start = cpu->mapping.end = 0;
    cpu->process = *process;
    cpu->process_pid = cpu->sample.pid;
    cpu->process_edits = edits;
    /* Generations differ in the high bits, where no user address does, and spread over the cache in the low ones. */
    cpu->salt = cpu->process.trusted_since * 0x9e3779b97f4a7c15ULL;
  }
  return cpu->process.identity.exec_id == task->self_exec_id &&
         cpu->process.identity.start_time == task->group_leader->start_time;
}

enum { WALKED, WALKED_AND_WAKE, WALK_BY_KERNEL };
enum { WOKE_FOR_TABLE = 1, WOKE_FOR_MAPPINGS = 2 };

/* Walks as far as it can, and sets the sample's `end`. */
__noinline int walk_user_stack(struct cpu_state* cpu) {
  if (!cpu) return WALKED;
  struct task_struct* task = bpf_get_current_task_btf();
  const struct saved_registers* saved = user_registers(task);
  load_first_frame(&cpu->frame, saved);
  if (settings.unwind == SKL_UNWIND_LEAF) {
    cpu->frames[0] = cpu->frame.pc;
    cpu->depth = 1;
    cpu->sample.end = SKL_END_LEAF_ONLY;
    return WALKED;
  }
  if (settings.unwind == SKL_UNWIND_BY_KERNEL || IS_32_BIT(saved)) return WALK_BY_KERNEL;
  if (settings.unwind == SKL_UNWIND_FRAME_POINTERS) {
    cpu->window_bytes = 0;
    cpu->sample.end = walk_to_end(cpu) == SKL_END_DEPTH_LIMIT ? SKL_END_DEPTH_LIMIT : SKL_END_FRAME_POINTERS;
    return WALKED;
  }

  cpu->sample.end = SKL_WALK_NEEDS_TABLE;
  if (!find_process(cpu, task)) return WALKED_AND_WAKE;
  cpu->sample.generation = cpu->process.generation;
  cpu->sample.end = (__u8)walk_by_tables(cpu);
  if (cpu->sample.end == SKL_END_COMPLETE || cpu->sample.end == SKL_WALK_NEEDS_READER) return WALKED;
  const bool needs_table = cpu->sample.end == SKL_WALK_NEEDS_TABLE;
  const bool has_mapping = needs_table && find_mapping(cpu, skl_lookup_pc(&cpu->frame));
  if (needs_table && !has_mapping && cpu->process.skip_snapshots && !cpu->frame.interrupted) {
    cpu->sample.end = SKL_END_BAD_RETURN_ADDRESS;
    return WALKED;
  }
  /* A table that is slow to come must not silence the news that a library may have been replaced. */
  const __u32 cause = has_mapping ? WOKE_FOR_TABLE : WOKE_FOR_MAPPINGS;
  struct skl_process* process = element(&processes, cpu->sample.pid);
  if (!process || process->woke_collector & cause) return WALKED;
  process->woke_collector |= cause;
  return WALKED_AND_WAKE;
}

/* Returns whether the collector should hear of this sample at once. */
static __always_inline bool add_user_frames(struct cpu_state* cpu, void* context) {
  const int outcome = walk_user_stack(cpu);
  if (outcome == WALK_BY_KERNEL) {
    const long bytes = bpf_get_stack(context, cpu->frames, SKL_MAX_KERNEL_FRAMES * 8, BPF_F_USER_STACK);
    if (bytes > 0) cpu->depth = (__u64)bytes / 8;
    cpu->sample.end = SKL_END_FRAME_POINTERS;
    cpu->sample.flags |= SKL_SAMPLE_RETURN_ADDRESSES;
  }
  return outcome == WALKED_AND_WAKE;
}

/* Waking costs the sampled thread an interrupt of its own, so it is left to the collector's timer while there is room.
 */
static __always_inline __u64 wake_flag(bool urgent) {
  const bool filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_bytes / 4;
  return urgent || filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

/* False if the ring had no room. */
static __always_inline bool send_sample(struct cpu_state* cpu, bool urgent) {
  struct skl_sample* sample = &cpu->sample;
  if (sample->end == SKL_WALK_NEEDS_TABLE && !send_snapshot(cpu)) return false;
  const int script = settings.script_frames && cpu->script_hash ? send_script_stack(cpu) : SCRIPT_SENT;
  if (script == SCRIPT_NOT_SENT) return false;
  urgent |= script == SCRIPT_SENT_URGENTLY;
  __u64 depth = cpu->depth + sample->kernel_frames;
  SKL_OPAQUE(depth);
  if (depth > SKL_MAX_FRAMES + SKL_MAX_KERNEL_FRAMES) return false;
  sample->user_frames = (__u16)cpu->depth;
  sample->ring_ns = (__u16)cpu->ring_ns;

  const __u64 walked = bpf_ktime_get_ns();
  sample->walk_ns = (__u32)(walked - sample->record.time);
  const __u64 bytes = sizeof *sample + depth * 8;
  /* Most samples neither look at how full the ring is nor time their way into it. */
  if (!urgent && sample->end != SKL_WALK_NEEDS_TABLE && cpu->bytes_until_fill_check > bytes) {
    cpu->bytes_until_fill_check -= (__u32)bytes;
    return !bpf_ringbuf_output(&ring, sample, bytes, BPF_RB_NO_WAKEUP);
  }
  cpu->bytes_until_fill_check =
      (__u32)(settings.ring_bytes / 16 < SKL_PAGE_BYTES ? settings.ring_bytes / 16 : SKL_PAGE_BYTES);
  if (bpf_ringbuf_output(&ring, sample, bytes, wake_flag(urgent))) return false;
  const __u64 ring_ns = bpf_ktime_get_ns() - walked;
  cpu->ring_ns = ring_ns > 0xffff ? 0xffff : (__u32)ring_ns;
  return true;
}
