/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Command lines and exit statuses. /proc has neither by the time that the collector hears of a short-lived process. */
#pragma once

#include "abi/process_lives.h"
#include "filter.h"
#include "sample.h"
#include "sources/cgroup_paths.h"

const volatile bool sends_command_lines;
__u64 process_events_lost;

/* `room` must be a constant. */
static __always_inline void send_process_event(struct task_struct* task, __u64 cgroup, __s32 wait_status, __u64 bytes,
                                               __u64 room) {
  struct skl_process_event* event = bpf_ringbuf_reserve(&ring, sizeof *event + room, 0);
  if (!event) {
    __sync_fetch_and_add(&process_events_lost, 1);
    return;
  }
  SKL_OPAQUE(bytes);
  if (bytes > room) bytes = room;
  if (room && bpf_probe_read_user(event + 1, (__u32)bytes, (const void*)task->mm->arg_start)) bytes = 0;
  *event = (struct skl_process_event){.record = {.time = bpf_ktime_get_ns(), .kind = SKL_RECORD_PROCESS},
                                      .pid = pid_of(task),
                                      .tid = tid_of(task),
                                      .wait_status = wait_status,
                                      .command_bytes = (__u32)bytes,
                                      .cgroup = cgroup};
  bpf_ringbuf_submit(event, wake_flag(false));
}

/* sched_process_exec and sched_process_exit, which share a program so that the verifier checks it once. After an exec
 * the new program has yet to run, so its arguments are as they were given. */
SEC("raw_tp")
int on_exec_or_exit(void* context) {
  (void)context;
  enum { SHORT_COMMAND_BYTES = 2048 };
  struct task_struct* task = bpf_get_current_task_btf();
  const bool exits = task->flags & PF_EXITING;
  if ((exits && task->signal->live.counter) || !is_target(task, pid_of(task))) return 0;
  const __u64 cgroup = send_cgroup_path();
  const __u64 bytes = sends_command_lines && !exits ? task->mm->arg_end - task->mm->arg_start : 0;
  if (exits)
    send_process_event(task, cgroup, task->exit_code & 0xffff, 0, 0);
  else if (bytes <= SHORT_COMMAND_BYTES)
    send_process_event(task, cgroup, -1, bytes, SHORT_COMMAND_BYTES);
  else
    send_process_event(task, cgroup, -1, bytes, SKL_MAX_COMMAND_BYTES);
  return 0;
}
