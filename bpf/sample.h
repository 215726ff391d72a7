/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Putting a sample together in the CPU's state, and sending it. */
#pragma once

#include "snapshot.h"
#include "walk.h"

static __always_inline void begin_sample(struct cpu_state* cpu, __u64 time, __u32 number, __u32 pid, __u32 tid) {
  cpu->sample = (struct skl_sample){.record = {.time = time, .cpu = number}, .pid = pid, .tid = tid};
  cpu->depth = 0;
}

static __always_inline void add_kernel_frames(struct cpu_state* cpu, void* context) {
  __u64 depth = cpu->depth;
  OPAQUE(depth);
  if (depth > SKL_MAX_FRAMES) return;
  const long bytes = bpf_get_stack(context, &cpu->frames[depth], SKL_MAX_KERNEL_FRAMES * 8, 0);
  cpu->sample.kernel_frames = bytes > 0 ? (__u8)((__u64)bytes / 8) : 0;
}

/* Kernel threads have none. Nor has a process that is exiting, or between two programs in an exec: the registers that
 * it saved belong to memory that is gone. */
static __always_inline bool has_user_stack(struct task_struct* task) {
  return !(task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER)) && task->mm && task->mm->end_code;
}

static __always_inline void load_registers(struct cpu_state* cpu, struct task_struct* task) {
  const struct saved_registers* saved = &cpu->saved;
  __u64* to = cpu->registers.by_dwarf_number;
  bpf_probe_read_kernel(&cpu->saved, sizeof cpu->saved, (const void*)bpf_task_pt_regs(task));
  cpu->registers.pc = saved->pc;
#if SKL_ARM64
  __builtin_memcpy(to, saved->regs, sizeof saved->regs);
#else
  to[0] = saved->ax, to[1] = saved->dx, to[2] = saved->cx, to[3] = saved->bx;
  to[4] = saved->si, to[5] = saved->di, to[6] = saved->bp, to[7] = saved->sp;
  to[8] = saved->r8, to[9] = saved->r9, to[10] = saved->r10, to[11] = saved->r11;
  to[12] = saved->r12, to[13] = saved->r13, to[14] = saved->r14, to[15] = saved->r15;
#endif
  skl_first_frame(&cpu->registers, &cpu->frame);
}

enum { WALKED, WALKED_AND_WAKE, WALK_BY_KERNEL };

/* Walks as far as it can, and sets the sample's `end`. */
__noinline int walk_user_stack(struct cpu_state* cpu) {
  if (!cpu) return WALKED;
  struct task_struct* task = bpf_get_current_task_btf();
  load_registers(cpu, task);
  if (settings.unwind == SKL_UNWIND_LEAF) {
    cpu->frames[0] = cpu->registers.pc;
    cpu->depth = 1;
    cpu->sample.end = SKL_END_LEAF_ONLY;
    return WALKED;
  }
  if (settings.unwind == SKL_UNWIND_BY_KERNEL || IS_32_BIT(&cpu->saved)) return WALK_BY_KERNEL;
  if (settings.unwind == SKL_UNWIND_FRAME_POINTERS) {
    cpu->sample.end = walk(cpu, 0) == SKL_END_DEPTH_LIMIT ? SKL_END_DEPTH_LIMIT : SKL_END_FRAME_POINTERS;
    return WALKED;
  }

  cpu->sample.end = SKL_WALK_NEEDS_TABLE;
  struct skl_process* process = element(&processes, cpu->sample.pid);
  if (!process || process->identity.exec_id != task->self_exec_id ||
      process->identity.start_time != task->group_leader->start_time)
    return WALKED_AND_WAKE;
  cpu->sample.end = (__u8)walk(cpu, process);
  if (cpu->sample.end != SKL_WALK_NEEDS_TABLE) return WALKED;
  if (process->hopeless && !cpu->frame.interrupted && !find_mapping(cpu, skl_lookup_pc(&cpu->frame))) {
    cpu->sample.end = SKL_END_BAD_RETURN_ADDRESS;
    return WALKED;
  }
  if (process->woke_collector) return WALKED;
  process->woke_collector = 1;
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

/* Returns 0 if the ring had no room. */
__noinline int send_sample(struct cpu_state* cpu, int urgent) {
  if (!cpu) return 0;
  struct skl_sample* sample = &cpu->sample;
  if (sample->end == SKL_WALK_NEEDS_TABLE && !send_snapshot(cpu)) return 0;
  __u64 depth = cpu->depth + sample->kernel_frames;
  OPAQUE(depth);
  if (depth > SKL_MAX_FRAMES + SKL_MAX_KERNEL_FRAMES) return 0;
  sample->user_frames = (__u16)cpu->depth;
  sample->ring_ns = (__u16)cpu->ring_ns;

  const __u64 walked = bpf_ktime_get_ns();
  sample->walk_ns = (__u32)(walked - sample->record.time);
  if (bpf_ringbuf_output(&ring, sample, sizeof *sample + depth * 8, wake_flag(urgent))) return 0;
  const __u64 ring_ns = bpf_ktime_get_ns() - walked;
  cpu->ring_ns = ring_ns > 0xffff ? 0xffff : (__u32)ring_ns;
  return 1;
}
