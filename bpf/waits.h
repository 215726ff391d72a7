/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Following threads off the CPU and back.
 *
 * A thread's memory can be read only as it leaves, when nobody knows how long it will be away. So the user stack is
 * walked then, but sent only if it is not in one of the thread's slots; and on its return the wait is sent only if a
 * tick of the thread's clock fell in it. A thread that switches very often thus pays for the kernel's stack, the ring
 * and the collector at about the sampling rate. */
#pragma once

#include "abi/waits.h"
#include "filter.h"
#include "sample.h"

/* A slot stands for kernel frames too, and those are not compared, so it is soon sent again. */
#define SLOT_LIFE_PERIODS 4

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct skl_waiter);
} waiters SEC(".maps");

static const struct skl_waiter new_waiter;

__noinline int hash_some_frames(struct cpu_state* cpu, __u32 first) {
  if (!cpu) return 0;
  __u64 index = first;
#pragma nounroll
  for (int i = 0; i < 32; ++i, ++index) {
    OPAQUE(index);
    if (index >= SKL_MAX_FRAMES || index >= cpu->depth) return 0;
    cpu->hash = (cpu->hash + (cpu->hash >> 29) + cpu->frames[index]) * 0x9e3779b97f4a7c15ULL;
  }
  return 1;
}

/* The slot that holds the stack in `cpu`, or -1. */
__noinline int find_slot(struct cpu_state* cpu, struct skl_waiter* waiter) {
  if (!cpu || !waiter) return -1;
  cpu->hash = cpu->sample.flags + 1;
#pragma nounroll
  for (__u32 first = 0; first < SKL_MAX_FRAMES; first += 32)
    if (!hash_some_frames(cpu, first)) break;
  if (cpu->sample.end == SKL_WALK_NEEDS_TABLE) return -1;
  for (int slot = 0; slot < SKL_WAIT_SLOTS; ++slot) {
    if (waiter->slot_hash[slot] == cpu->hash &&
        cpu->sample.record.time - waiter->slot_time[slot] < SLOT_LIFE_PERIODS * settings.period_ns)
      return slot;
  }
  return -1;
}

/* `time` is that of the switch, or 0 if the clock has not been read yet. */
static __always_inline void leave_cpu(void* context, struct cpu_state* cpu, __u32 number, bool preempted, __u64 time) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 pid = pid_of(task);
  if (!is_target(task, pid)) return;
  __u32 tid = tid_of(task);
  if (task->__state & TASK_DEAD) {
    bpf_map_delete_elem(&waiters, &tid);
    return;
  }
  if (!time) time = bpf_ktime_get_ns();
  struct skl_waiter* waiter = element(&waiters, tid);
  if (!waiter && !bpf_map_update_elem(&waiters, &tid, &new_waiter, BPF_NOEXIST)) waiter = element(&waiters, tid);
  if (!waiter) {
    ++cpu->counters.waits_lost;
    return;
  }

  begin_sample(cpu, time, number, pid, tid);
  cpu->sample.record.kind = SKL_RECORD_WAIT_STACK;
  cpu->sample.flags = preempted || !task->__state ? SKL_SAMPLE_PREEMPTED : 0;
  const bool urgent = has_user_stack(task) && add_user_frames(cpu, context);
  int slot = find_slot(cpu, waiter);
  if (slot < 0) {
    slot = (int)(waiter->next_slot++ % SKL_WAIT_SLOTS);
    waiter->slot_hash[slot] = cpu->hash;
    waiter->slot_time[slot] = time;
    cpu->sample.slot = (__u8)slot;
    add_kernel_frames(cpu, context);
    if (!send_sample(cpu, urgent)) {
      waiter->slot_time[slot] = 0;
      ++cpu->counters.waits_lost;
      return;
    }
  }
  waiter->pid = pid;
  waiter->slot = (__u32)slot;
  waiter->since = time;
  waiter->cost_ns += (__u32)(bpf_ktime_get_ns() - time);
}

/* Returns when the thread's wait ended, or 0 if it had none. */
static __always_inline __u64 return_to_cpu(struct cpu_state* cpu, __u32 number, struct task_struct* task) {
  const __u32 tid = tid_of(task);
  struct skl_waiter* waiter = tid ? element(&waiters, tid) : 0;
  if (!waiter || !waiter->since) return 0;
  const __u64 time = bpf_ktime_get_ns();
  struct skl_wait wait = {.record = {.time = time, .cpu = number, .kind = SKL_RECORD_WAIT},
                          .since = waiter->since,
                          .pid = waiter->pid,
                          .tid = tid,
                          .slot = waiter->slot,
                          .cost_ns = waiter->cost_ns};
  waiter->since = 0;
  if (skl_wait_ticks(wait.since, tid, settings.period_ns) == skl_wait_ticks(time, tid, settings.period_ns)) return time;
  waiter->cost_ns = 0;
  if (bpf_ringbuf_output(&ring, &wait, sizeof wait, wake_flag(false))) ++cpu->counters.waits_lost;
  return time;
}
