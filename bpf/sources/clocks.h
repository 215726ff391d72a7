/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sampling the running thread, on a clock of our own or within the scheduler's tick. */
#pragma once

#include "filter.h"
#include "sample.h"
#include "sources/goroutines.h"

/* How many periods this tick's sample stands for, or 0 if the tick is to be skipped. No time is dropped: what is
 * skipped goes to the next sample. */
static __always_inline __u64 periods_due(struct cpu_state* cpu) {
  __u64 credit = cpu->credit_ns + cpu->counters.ns_per_tick;
  cpu->credit_ns = credit;
  if (credit < cpu->counters.ns_per_sample) return 0;
  return credit < 2 * settings.period_ns ? 1 : skl_periods(credit, settings.period_ns);
}

static __always_inline void count_loss(struct cpu_state* cpu) {
  if ((__u32)cpu->counters.lost == cpu->counters.lost_noted) cpu->counters.loss_start = cpu->sample.record.time;
  cpu->counters.loss_end = cpu->sample.record.time;
  ++cpu->counters.lost;
  cpu->counters.previous_tick = 0;
  forget_stack(cpu);
}

static __always_inline void sample_running(void* context, struct cpu_state* cpu, __u32 number, bool in_kernel,
                                           __u8 flags) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 pid = pid_of(task);
  if (!is_target(task, pid)) {
    cpu->counters.previous_tick = 0;
    return;
  }
  const __u64 periods = periods_due(cpu);
  if (!periods) return;
  const __u64 time = bpf_ktime_get_ns();
  if (skl_is_braking(&cpu->brake, time, cpu->counters.program_ns, settings.brake_ns)) return;
  cpu->credit_ns -= periods * settings.period_ns;

  const __u32 tid = tid_of(task);
  begin_sample(cpu, time, number, pid, tid);
  cpu->sample.periods = (__u16)periods;
  /* An idle CPU's ticks do not come here, and a thread's own clock stops with it. So a long time since the last tick is
   * a gap only if this thread has run all along. */
  const __u64 tick = (task->nvcsw + task->nivcsw) << 32 | tid;
  const bool on_time = !settings.per_task && time - cpu->previous_tick_time < periods * settings.period_ns * 3 / 2;
  cpu->counters.after_switch += cpu->counters.previous_tick != tick;
  if (!cpu->counters.is_split && (cpu->counters.previous_tick == tick || (cpu->counters.previous_tick && on_time)))
    flags |= SKL_SAMPLE_FOLLOWS_PREVIOUS;
  cpu->sample.flags = flags;
  cpu->previous_tick_time = time;

  const bool has_user_frames = !in_kernel || has_user_stack(task);
  const bool urgent = has_user_frames && add_user_frames(cpu, context);
  if (has_user_frames)
    add_script_frames(cpu, context, flags & SKL_SAMPLE_IN_TICK ? (void*)&raw_tp_readers : &perf_event_readers);
  if (in_kernel) add_kernel_frames(cpu, context);
  if (settings.unwind == SKL_UNWIND_TABLES && has_user_frames && cpu->sample.end == SKL_END_COMPLETE)
    remember_stack(cpu);

  if (follows_goroutines && has_user_frames) note_goroutine(&cpu->sample);

  cpu->sample.number = (__u32)(++cpu->counters.taken - cpu->counters.lost);
  const bool sent = send_sample(cpu, urgent);
  cpu->counters.program_ns += cpu->sample.walk_ns + cpu->ring_ns;
  if (!sent) return count_loss(cpu);
  cpu->counters.previous_tick = tick;
}

/* A tick of a CPU clock. Returning 0 keeps perf from writing a sample of its own. */
SEC("perf_event")
int on_tick(struct saved_registers* context) {
  const __u32 number = bpf_get_smp_processor_id();
  struct cpu_state* cpu = element(&cpus, number);
  if (cpu) sample_running(context, cpu, number, (__s64)context->pc < 0, 0);
  return 0;
}

/* A tick of the sparse clock against which the scheduler's tick is checked. It is no part of the profile. */
SEC("perf_event")
int on_check(struct saved_registers* context) {
  const __u32 number = bpf_get_smp_processor_id();
  struct cpu_state* cpu = element(&cpus, number);
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 pid = pid_of(task);
  if (!cpu || !is_target(task, pid) || !has_user_stack(task)) return 0;
  begin_sample(cpu, bpf_ktime_get_ns(), number, pid, tid_of(task));
  cpu->sample.record.kind = SKL_RECORD_CHECK;
  const bool urgent = add_user_frames(cpu, context);
  add_script_frames(cpu, context, &perf_event_readers);
  send_sample(cpu, urgent);
  return 0;
}

/* Its function is tick_sched_timer, tick_nohz_highres_handler or tick_nohz_handler, depending on the kernel. */
__noinline int is_scheduler_timer(__u64 timer) {
  static const char format[] = "%ps";
  char name[8] = {};
  __u64 function = (__u64)BPF_CORE_READ((const struct hrtimer*)timer, function);
  bpf_snprintf(name, sizeof name, format, &function, sizeof function);
  return name[0] == 't' && name[1] == 'i' && name[2] == 'c' && name[3] == 'k' && name[4] == '_' &&
         (name[5] == 's' || name[5] == 'n');
}

/* A tracepoint is not told what was interrupted. x86-64 handles an interrupt of user code on the task's own stack, just
 * below its saved registers, and one of the kernel on another. Elsewhere the kernel's frames have to tell. */
static __always_inline bool may_have_interrupted_kernel(const void* context) {
  __u64 top = (__u64)user_registers(bpf_get_current_task_btf());
  SKL_OPAQUE(top);
  return SKL_ARM64 || top - (__u64)context > SKL_PAGE_BYTES;
}

/* hrtimer_expire_entry(timer, now), with interrupts off. */
SEC("raw_tp/hrtimer_expire_entry")
int on_timer(__u64* context) {
  const __u32 number = bpf_get_smp_processor_id();
  struct cpu_state* cpu = element(&cpus, number);
  if (!cpu || !cpu->counters.rides_tick) return 0;
  if (!cpu->scheduler_timer && is_scheduler_timer(context[0])) cpu->scheduler_timer = context[0];
  if (context[0] == cpu->scheduler_timer)
    sample_running(context, cpu, number, may_have_interrupted_kernel(context), SKL_SAMPLE_IN_TICK);
  return 0;
}

/* sched_process_exit, in the thread that exits. What it has run is compared with its samples. */
SEC("raw_tp/sched_process_exit")
int on_exit_run_time(void* context) {
  (void)context;
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 pid = pid_of(task);
  if (!is_target(task, pid)) return 0;
  struct skl_run_time run_time = {.record = {.time = bpf_ktime_get_ns(), .kind = SKL_RECORD_RUN_TIME},
                                  .pid = pid,
                                  .tid = tid_of(task),
                                  .total_ns = task->se.sum_exec_runtime};
  bpf_ringbuf_output(&ring, &run_time, sizeof run_time, wake_flag(false));
  return 0;
}
