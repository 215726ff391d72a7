/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The programs that the kernel runs for us. */
#include "filter.h"
#include "sample.h"
#include "waits.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* A tick of a CPU clock. Returning 0 keeps perf from writing a sample of its own. */
SEC("perf_event")
int on_tick(struct saved_registers* context) {
  const __u32 number = bpf_get_smp_processor_id();
  struct task_struct* task = bpf_get_current_task_btf();
  struct cpu_state* cpu = element(&cpus, number);
  if (!cpu) return 0;
  const __u32 pid = pid_of(task);
  if (!is_target(task, pid)) {
    cpu->counters.previous_tick = 0;
    return 0;
  }

  const __u64 time = bpf_ktime_get_ns();
  const __u32 tid = tid_of(task);
  begin_sample(cpu, time, number, pid, tid);
  /* An idle CPU's ticks do not come here, and a thread's own clock stops with it. So a long time since the last tick is
   * a gap only if this thread has run all along. */
  const __u64 tick = (task->nvcsw + task->nivcsw) << 32 | tid;
  const bool on_time = !settings.per_task && time - cpu->previous_tick_time < settings.period_ns * 3 / 2;
  if (cpu->counters.previous_tick == tick || (cpu->counters.previous_tick && on_time))
    cpu->sample.flags = SKL_SAMPLE_FOLLOWS_PREVIOUS;
  cpu->previous_tick_time = time;

  const bool in_kernel = (__s64)context->pc < 0;
  const bool urgent = (!in_kernel || has_user_stack(task)) && add_user_frames(cpu, context);
  if (in_kernel) add_kernel_frames(cpu, context);

  ++cpu->counters.taken;
  if (send_sample(cpu, urgent)) {
    cpu->counters.previous_tick = tick;
    cpu->losing = 0;
    return 0;
  }
  if (!cpu->losing) cpu->counters.loss_start = time;
  cpu->counters.loss_end = time;
  ++cpu->counters.lost;
  cpu->counters.previous_tick = 0;
  cpu->losing = 1;
  return 0;
}

/* sched_switch(preempt, previous, next, ...). Interrupts are off, so a tick that falls due during the walk samples the
 * next thread. Its wait therefore ends before the walk, and that of the previous thread begins there. */
SEC("tp_btf/sched_switch")
int on_switch(__u64* context) {
  const __u32 number = bpf_get_smp_processor_id();
  struct cpu_state* cpu = element(&cpus, number);
  if (!cpu) return 0;
  const __u64 time = return_to_cpu(cpu, number, (struct task_struct*)context[2]);
  leave_cpu(context, cpu, number, (__u8)context[0], time);
  return 0;
}

/* sched_process_fork(parent, child), before the child first runs. It also clears what an earlier owner of the pid left.
 */
SEC("tp_btf/sched_process_fork")
int on_fork(__u64* context) {
  struct task_struct* parent = (struct task_struct*)context[0];
  struct task_struct* child = (struct task_struct*)context[1];
  if (child->pid != child->tgid) return 0;
  const __u8* parents = target_entry(pid_of(parent));
  __u8* childs = target_entry(pid_of(child));
  if (parents && childs) *childs = *parents != SKL_NOT_TARGET;
  return 0;
}

/* The collector runs the last two itself. */
SEC("raw_tp")
int identify(void* context) {
  (void)context;
  struct task_struct* task = bpf_get_current_task_btf();
  struct upid number;
  own_pid_level = task->thread_pid->level;
  read_upid(&number, task->thread_pid, own_pid_level);
  own_pid_namespace = (__u64)number.ns;
  own_exec_id = task->self_exec_id;
  return 0;
}

/* SymbolStatus the few sampled addresses this way spares reading all of /proc/kallsyms. */
__u64 address_to_name;
char kernel_name[512];

SEC("raw_tp")
int name_kernel_address(void* context) {
  (void)context;
  static const char format[] = "%ps";
  return bpf_snprintf(kernel_name, sizeof kernel_name, format, &address_to_name, sizeof address_to_name) < 0;
}
