/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The programs that the kernel runs for us. */
#include "filter.h"
#include "sources/clocks.h"
#include "sources/events.h"
#include "sources/heap.h"
#include "sources/process_lives.h"
#include "sources/requests.h"
#include "sources/waits.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile bool follows_children;

/* sched_process_fork(parent, child), before the child first runs. It also clears what an earlier owner of the pid left.
 */
SEC("raw_tp/sched_process_fork")
int on_fork(__u64* context) {
  struct task_struct* child = (struct task_struct*)context[1];
  if (BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid)) return 0;
  const __u8* parents = target_entry(pid_of(bpf_get_current_task_btf()));
  __u8* childs = target_entry(tid_of_other(child));
  if (parents && childs) *childs = follows_children && *parents != SKL_NOT_TARGET;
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
  if (bpf_core_field_exists(task->cgroups))
    own_cgroup_root = (__u64)BPF_CORE_READ(task, nsproxy, cgroup_ns, root_cset, dfl_cgrp);
  return 0;
}

/* Symbolizing the few sampled addresses this way spares reading all of /proc/kallsyms. */
__u64 address_to_name;
char kernel_name[512];

SEC("raw_tp")
int name_kernel_address(void* context) {
  (void)context;
  static const char format[] = "%ps";
  return bpf_snprintf(kernel_name, sizeof kernel_name, format, &address_to_name, sizeof address_to_name) < 0;
}
