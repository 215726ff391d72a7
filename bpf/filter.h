/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which tasks are sampled, and what our PID namespace calls them. */
#pragma once

#include "state.h"

/* Set by the program `identify`, which the collector runs once. */
__u64 own_pid_namespace;
__u32 own_pid_level; /* 32 bits, or older verifiers refuse to add it to a pointer */
__u64 own_exec_id;

static __always_inline void read_upid(struct upid* number, struct pid* pid, __u32 level) {
  const char* numbers = (const char*)pid + bpf_core_field_offset(pid->numbers);
  bpf_probe_read_kernel(number, sizeof *number, numbers + level * sizeof *number);
}

static __always_inline __u32 id_at_own_level(struct pid* pid) {
  struct upid number;
  read_upid(&number, pid, own_pid_level);
  return (__u64)number.ns == own_pid_namespace ? (__u32)number.nr : 0;
}

/* 0 for a task that our namespace cannot see. */
static __always_inline __u32 nested_id(struct task_struct* task) {
  struct pid* pid = task->thread_pid;
  return pid && pid->level >= own_pid_level ? id_at_own_level(pid) : 0;
}

static __always_inline __u32 pid_of(struct task_struct* task) {
  return settings.nested_pids ? nested_id(task->group_leader) : (__u32)task->tgid;
}

static __always_inline __u32 tid_of(struct task_struct* task) {
  return settings.nested_pids ? nested_id(task) : (__u32)task->pid;
}

/* For a task that a raw tracepoint names, which cannot be read directly. */
static __always_inline __u32 tid_of_other(struct task_struct* task) {
  if (!settings.nested_pids) return (__u32)BPF_CORE_READ(task, pid);
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  return pid && BPF_CORE_READ(pid, level) >= own_pid_level ? id_at_own_level(pid) : 0;
}

static __always_inline __u8* target_entry(__u32 pid) {
  __u8* page = element(&targets, pid / SKL_TARGETS_PER_PAGE);
  return page ? page + pid % SKL_TARGETS_PER_PAGE : 0;
}

/* The first empty slot ends the list. */
__noinline int is_in_target_cgroup(void) {
  if (settings.filter != SKL_FILTER_CGROUP) return 0;
  for (__u32 slot = 0; slot < SKL_MAX_TARGET_CGROUPS; ++slot) {
    const long found = bpf_current_task_under_cgroup(&target_cgroup, slot);
    if (found != 0) return found == 1;
  }
  return 0;
}

/* `task` is the one that runs now. Pid 0 is the idle task, or one that we cannot see. */
static __always_inline bool is_target(struct task_struct* task, __u32 pid) {
  if (!pid) return false;
  if (settings.filter == SKL_FILTER_NONE) return true;
  if (settings.filter == SKL_FILTER_CGROUP) return is_in_target_cgroup();
  const __u8* entry = target_entry(pid);
  if (!entry || *entry == SKL_NOT_TARGET) return false;
  /* The command is a fork of the collector until it calls exec. */
  return *entry == SKL_TARGET || task->self_exec_id != own_exec_id;
}
