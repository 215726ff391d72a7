/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The stacks of threads that wait, and of those that wake them. */
#pragma once

#include "abi/waits.h"
#include "filter.h"
#include "sample.h"
#include "sources/sockets.h"

/* Begins a record with the user stack of the task that runs now. Returns whether it is urgent. */
static __always_inline bool walk_current(void* context, struct cpu_state* cpu, __u32 number, __u64 time, __u32 pid,
                                         enum skl_record_kind kind) {
  struct task_struct* task = bpf_get_current_task_btf();
  begin_sample(cpu, time, number, pid, tid_of(task));
  cpu->sample.record.kind = kind;
  if (!pid || !has_user_stack(task)) return false;
  const bool urgent = add_user_frames(cpu, context);
  add_script_frames(cpu, context, &raw_tp_readers);
  return urgent;
}

__noinline int hash_some_frames(struct cpu_state* cpu, __u32 first) {
  if (!cpu) return 0;
  __u64 index = first;
#pragma nounroll
  for (int i = 0; i < 32; ++i, ++index) {
    SKL_OPAQUE(index);
    if (index >= SKL_MAX_FRAMES || index >= cpu->depth) return 0;
    cpu->hash = (cpu->hash + (cpu->hash >> 29) + cpu->frames[index]) * 0x9e3779b97f4a7c15ULL;
  }
  return 1;
}

/* When the thread sent the stack that is in `cpu`, if that was after `oldest`; otherwise 0. A walk that the collector
 * must finish is known by the frame where it stopped. */
__noinline __u64 find_sent_stack(struct cpu_state* cpu, struct skl_waiter* waiter, __u64 oldest) {
  if (!cpu || !waiter) return 0;
  cpu->hash = cpu->sample.flags + 1 + cpu->script_hash;
  if (cpu->sample.end == SKL_WALK_NEEDS_TABLE)
    cpu->hash += cpu->frame.pc + (cpu->frame.sp << 20) + (cpu->frame.fp << 40);
#pragma nounroll
  for (__u32 first = 0; first < SKL_MAX_FRAMES; first += 32)
    if (!hash_some_frames(cpu, first)) break;
  for (int slot = 0; slot < SKL_WAIT_SLOTS; ++slot)
    if (waiter->slot_hash[slot] == cpu->hash && waiter->slot_time[slot] > oldest) return waiter->slot_time[slot];
  return 0;
}

/* Gives the wait of the task that runs now its stack, unless the ring is full. One that was sent in the last `life_ns`
 * with the same user frames serves again; its kernel frames are not compared. */
static __always_inline void take_wait_stack(void* context, __u32 number, struct skl_waiter* waiter, __u64 life_ns) {
  struct cpu_state* cpu = element(&cpus, number);
  if (!cpu) return;
  struct skl_wait* wait = &waiter->wait;
  const __u64 time = bpf_ktime_get_ns();
  const bool urgent = walk_current(context, cpu, number, time, wait->pid, SKL_RECORD_WAIT_STACK);
  if (wait->woken == wait->since) cpu->sample.flags |= SKL_SAMPLE_PREEMPTED;
  if (wait->woken != wait->since && waits_for_client()) wait->flags |= SKL_WAIT_FOR_CLIENT;
  wait->stack_time = find_sent_stack(cpu, waiter, time - life_ns);
  if (!wait->stack_time) {
    __u64 slot = waiter->next_slot++;
    SKL_OPAQUE(slot);
    slot %= SKL_WAIT_SLOTS;
    cpu->sample.slot = (__u8)slot;
    add_kernel_frames(cpu, context);
    waiter->slot_hash[slot] = cpu->hash;
    waiter->slot_time[slot] = wait->stack_time = send_sample(cpu, urgent) ? time : 0;
  }
  wait->cost_ns += (__u32)(bpf_ktime_get_ns() - time);
}

/* In an interrupt, the task that runs now is a bystander. Only its kernel frames tell, so the collector decides. Of a
 * task that is no target it gets those alone, with the pid 0. */
static __always_inline void take_waker_stack(void* context, struct skl_wait* wait) {
  const __u32 number = bpf_get_smp_processor_id();
  struct cpu_state* cpu = element(&cpus, number);
  if (!cpu) return;
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 pid = pid_of(task);
  const __u32 target = is_target(task, pid) ? pid : 0;
  const bool urgent = walk_current(context, cpu, number, wait->woken, target, SKL_RECORD_WAKER_STACK);
  add_kernel_frames(cpu, context);
  wait->waker_tid = cpu->sample.tid;
  /* Another PID namespace's names are not ours to record. */
  wait->waker_name[0] = 0;
  if (pid || task->flags & PF_KTHREAD) bpf_get_current_comm(wait->waker_name, sizeof wait->waker_name);
  if (send_sample(cpu, urgent)) wait->flags |= SKL_WAIT_WAKER_STACK;
  wait->cost_ns += (__u32)(bpf_ktime_get_ns() - wait->woken);
}
