/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Following threads off the CPU, through their wake-ups, and back.
 *
 * A thread's memory can be read only while it has a CPU. From Linux 6.15 there is a tracepoint after the switch back,
 * when the wait's length is known, so a wait that is not kept costs no walk. Before that, the stack is walked whenever
 * the thread leaves, and sent if it is new. */
#pragma once

#include "sources/wait_budget.h"
#include "sources/wait_stacks.h"

/* The collector sets these. */
bool walks_on_return;
__u8 ignored_cpus[SKL_MAX_CPUS / 8];

/* By the task's address: a wake-up names nothing else, and a dying task has lost its id in a PID namespace. */
FLAGGED_MAP(waiters, BPF_MAP_TYPE_HASH, 0, sizeof(__u64), sizeof(struct skl_waiter), SKL_MAX_WAITING_THREADS);

static const struct skl_waiter new_waiter;

static __always_inline struct skl_waiter* find_waiter(__u64 task) { return bpf_map_lookup_elem(&waiters, &task); }

static __always_inline void count_lost_wait(__u32 number) {
  struct cpu_state* cpu = element(&cpus, number);
  if (cpu) ++cpu->counters.waits_lost;
}

static __always_inline struct skl_waiter* add_waiter(__u64 task) {
  if (bpf_map_update_elem(&waiters, &task, &new_waiter, BPF_ANY)) count_lost_wait(bpf_get_smp_processor_id());
  return find_waiter(task);
}

static __always_inline bool is_ignored(__u64 cpu) {
  __u64 byte = cpu / 8;
  SKL_OPAQUE(byte);
  return ignored_cpus[byte % sizeof ignored_cpus] >> cpu % 8 & 1;
}

static __always_inline bool has_cpu_limits(struct task_struct* task) {
  return bpf_core_field_exists(task->se.cfs_rq) && bpf_core_field_exists(((struct cfs_rq*)0)->throttle_count);
}

/* `time` is that of the switch, or 0 if the clock has not been read for it. Returns it likewise. */
static __always_inline __u64 leave_cpu(void* context, struct switch_state* state, bool preempted, __u64 time) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64 key = bpf_get_current_task();
  if (task->__state & TASK_DEAD) {
    bpf_map_delete_elem(&waiters, &key);
    return time;
  }
  const __u32 pid = pid_of(task);
  const __u32 number = bpf_get_smp_processor_id();
  if (!is_target(task, pid) || is_ignored(number)) return time;
  const __u64 timing = begin_timing(state);
  if (!time) time = bpf_ktime_get_ns();
  struct skl_waiter* waiter = find_waiter(key);
  if (!waiter) waiter = add_waiter(key);
  if (!waiter) return time;

  struct skl_wait* wait = &waiter->wait;
  /* The kernel did not report its return, and what the last wait left must not pass for this one's. */
  if (wait->since) wait->blocked_weight = wait->flags = 0;
  const bool runnable = preempted || !task->__state;
  wait->pid = pid;
  wait->tid = tid_of(task);
  wait->stack_time = 0;
  wait->woken = runnable ? time : 0;
  if (runnable && has_cpu_limits(task) && task->se.cfs_rq->throttle_count) wait->flags |= SKL_WAIT_THROTTLED;
  /* Last, because another CPU may be waking it already. */
  *(volatile __u64*)&wait->since = time;
  end_timing(waiter, timing);

  /* A wait that is sure or likely to be kept is walked now, since it may outlast the capture. */
  const __u64 threshold = threshold_of(state, time);
  if (!walks_on_return || !threshold || (!runnable && waiter->waited_long))
    take_wait_stack(context, number, waiter, threshold ? threshold + 4 * settings.period_ns : 0);
  return time;
}

/* Ends the wait at `time`, and tells whether it is kept. */
static __always_inline bool end_wait(struct switch_state* state, struct skl_waiter* waiter, __u64 time) {
  struct skl_wait* wait = &waiter->wait;
  const __u64 threshold = threshold_of(state, time);
  const bool paid = wait->blocked_weight;
  if (!wait->woken) {
    wait->woken = wait->flags & SKL_WAIT_WOKEN_EARLY ? wait->since : time;
    wait->blocked_weight = weigh(&waiter->blocked_due, wait->woken - wait->since, threshold);
  }
  const __u64 runnable = time > wait->woken ? time - wait->woken : 0;
  const bool certain = paid && wait->blocked_weight == wait->woken - wait->since;
  wait->runnable_weight = certain ? runnable : weigh(&waiter->runnable_due, runnable, threshold);
  if (!wait->blocked_weight && !wait->runnable_weight) return false;
  if (!paid) pay_for_wait(state, time, threshold);
  return true;
}

/* `time` is as for leave_cpu. `is_current` must be a constant. */
static __always_inline __u64 return_to_cpu(void* context, struct switch_state* state, __u64 task, __u64 time,
                                           bool is_current) {
  __u64 timing = begin_timing(state);
  struct skl_waiter* waiter = find_waiter(task);
  if (!waiter || !waiter->wait.since) return time;
  struct skl_wait* wait = &waiter->wait;
  if (time < wait->since) time = bpf_ktime_get_ns();
  if (end_wait(state, waiter, time)) {
    const __u32 cpu = bpf_get_smp_processor_id();
    /* Interrupts are on after the switch, and their programs use the CPU's first state. */
    const __u32 number = is_current ? possible_cpus + cpu : cpu;
    /* A thread's first long wait may have begun before the collector knew its interpreter. */
    const bool first_long = waiter->waited_long && !waiter->walked_after_long;
    waiter->walked_after_long |= waiter->waited_long;
    if (is_current && (!wait->stack_time || first_long) && !(wait->flags & SKL_WAIT_NEW_THREAD))
      take_wait_stack(context, number, waiter, 0);
    wait->record = (struct skl_record){.time = time, .state = cpu, .kind = SKL_RECORD_WAIT};
    if (bpf_ringbuf_output(&ring, wait, sizeof *wait, wake_flag(false))) count_lost_wait(number);
    wait->skipped = wait->cost_ns = 0;
    timing = 0;
  } else {
    ++wait->skipped;
  }
  wait->since = wait->blocked_weight = 0;
  wait->flags = 0;
  end_timing(waiter, timing);
  return time;
}

/* sched_switch(preempt, previous, next, ...). Interrupts are off, so a tick that falls due during a walk samples the
 * next thread. Its wait therefore ends before the walk, and that of the previous thread begins there. */
SEC("raw_tp/sched_switch")
int on_switch(__u64* context) {
  struct switch_state* state = element(&switch_states, 0);
  if (!state) return 0;
  const __u64 time = walks_on_return ? 0 : return_to_cpu(context, state, context[2], 0, false);
  state->time = leave_cpu(context, state, (__u8)context[0], time);
  return 0;
}

/* sched_exit_tp(is_switch), as the scheduler returns to the next thread. */
SEC("raw_tp/sched_exit_tp")
int on_return(__u64* context) {
  struct switch_state* state = element(&switch_states, 0);
  if (state && (__u8)context[0]) return_to_cpu(context, state, bpf_get_current_task(), state->time, true);
  return 0;
}

/* sched_waking(task), in the waker's context. Interrupts are off, unless a task that runs wakes itself. */
SEC("raw_tp/sched_waking")
int on_waking(__u64* context) {
  struct switch_state* state = element(&switch_states, 0);
  if (!state) return 0;
  const __u64 timing = begin_timing(state);
  struct skl_waiter* waiter = find_waiter(context[0]);
  if (!waiter) return 0;
  struct skl_wait* wait = &waiter->wait;
  const __u64 since = *(volatile __u64*)&wait->since;
  if (!since) wait->flags |= SKL_WAIT_WOKEN_EARLY;
  if (!since || wait->woken || context[0] == bpf_get_current_task()) return 0;

  const __u64 time = bpf_ktime_get_ns();
  const __u64 threshold = threshold_of(state, time);
  const __u64 blocked = time > since ? time - since : 0;
  wait->woken = since + blocked;
  wait->blocked_weight = weigh(&waiter->blocked_due, blocked, threshold);
  waiter->waited_long = blocked >= SKL_LONG_WAIT_NS;
  end_timing(waiter, timing);
  if (!wait->blocked_weight) return 0;
  pay_for_wait(state, time, threshold);
  struct task_struct* task = (struct task_struct*)context[0];
  if (has_cpu_limits(task) && BPF_CORE_READ(task, se.cfs_rq, throttle_count)) wait->flags |= SKL_WAIT_THROTTLED;
  take_waker_stack(context, wait);
  return 0;
}

/* sched_wakeup_new(task), in its creator's context: a thread's life begins with a wait for a CPU. */
SEC("raw_tp/sched_wakeup_new")
int on_new_thread(__u64* context) {
  struct task_struct* creator = bpf_get_current_task_btf();
  struct task_struct* task = (struct task_struct*)context[0];
  if (!is_target(creator, pid_of(creator)) || is_ignored((__u32)BPF_CORE_READ(task, wake_cpu))) return 0;
  const __u32 pid = tid_of_other(BPF_CORE_READ(task, group_leader));
  struct skl_waiter* waiter = is_target(creator, pid) ? add_waiter(context[0]) : 0;
  if (!waiter) return 0;
  waiter->wait.pid = pid;
  waiter->wait.tid = tid_of_other(task);
  waiter->wait.flags = SKL_WAIT_NEW_THREAD;
  waiter->wait.since = waiter->wait.woken = bpf_ktime_get_ns();
  return 0;
}

static struct {
  struct skl_sleeper sleeper;
  __u64 frames[SKL_MAX_KERNEL_FRAMES];
} listed;

/* The collector runs this over all tasks. A thread that is off the CPU has left its registers with the kernel. */
SEC("iter/task")
int list_sleepers(struct task_iterator* context) {
  struct task_struct* task = context->task;
  if (!task) return 0;
  struct skl_sleeper* sleeper = &listed.sleeper;
  *sleeper = (struct skl_sleeper){.task = (__u64)task};
  const struct skl_waiter* waiter = find_waiter(*(volatile __u64*)&sleeper->task);
  if (waiter) {
    sleeper->wait = waiter->wait;
    if (!sleeper->wait.since) return 0;
  } else {
    if (!has_user_stack(task) || is_ignored((__u32)task->wake_cpu)) return 0;
    sleeper->wait.pid = pid_of(task);
    sleeper->wait.tid = tid_of(task);
    sleeper->wait.woken = !task->__state;
  }
  if (BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu)) return 0;
  sleeper->wait.record.state = (__u32)task->wake_cpu;

  __u64 bytes = 0;
  if (waiter && !sleeper->wait.stack_time) {
    if (has_user_stack(task)) {
      load_first_frame(&sleeper->frame, user_registers(task));
      sleeper->stack_top = task->pid == task->tgid ? task->mm->start_stack : THREAD_POINTER(task);
    }
    bytes = (__u64)bpf_get_task_stack(task, listed.frames, sizeof listed.frames, 0);
  }
  SKL_OPAQUE(bytes);
  if (bytes > sizeof listed.frames) bytes = 0;
  sleeper->kernel_frames = bytes / 8;
  bpf_seq_write(context->meta->output, &listed, (__u32)(sizeof *sleeper + bytes));
  return 0;
}
