/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The programs of --heap. One serves every probe that may walk a stack, since each such program is verified anew. */
#pragma once

#include "sources/heap_calls.h"

/* Most of the budget for a probed heap is kept for its traps, which cannot be thinned. */
#define PROBED_PRICE_FACTOR 4

static __always_inline int follow_call(struct saved_registers* context, union skl_probe probe) {
  /* A process that has left the target's cgroup is no longer sampled, but its frees and its traps still count. */
  if (probe.role == SKL_PROBE_IDLE) return PASS;
  if (probe.role != SKL_PROBE_LIBRARY) charge_probes(probe, heap_watch.trap_ns[probe.is_stepped & 1]);
  if (probe.role == SKL_PROBE_LIBRARY || is_managed(probe)) return note_allocation(probe.cookie);
  const bool has_returned =
      probe.role == SKL_PROBE_RETURNED || (event_settings.has_uprobe_sessions && probe.asks_for_return &&
                                           bpf_get_func_ip(context) != user_registers(bpf_get_current_task_btf())->pc);
  if (has_returned || probe.role == SKL_PROBE_EXIT) return end_allocator_call(!has_returned);
  return begin_allocator_call(probe.cookie);
}

SEC("kprobe")
int on_allocation(struct saved_registers* context) {
  const union skl_probe probe = {bpf_get_attach_cookie(context)};
  const int outcome = follow_call(context, probe);
  if (outcome == AWAIT_RETURN) return 0;
  struct occurrence occurrence;
  struct heap_thread* thread = outcome == TAKE_SAMPLE ? current_heap_thread() : 0;
  if (!thread || !begin_occurrence(&occurrence, probe.event)) return end_of_probe();
  occurrence.time = bpf_ktime_get_ns();
  occurrence.periods = thread->periods;
  sample_event(context, &kprobe_readers, &occurrence, (const __u64*)&thread->allocation, sizeof thread->allocation / 8);
  if (probe.role == SKL_PROBE_LIBRARY) return end_of_probe();
  const __u64 time = bpf_ktime_get_ns(), spent = time - occurrence.time;
  const __u64 cost = spent < LONGEST_SAMPLE_NS ? spent : LONGEST_SAMPLE_NS;
  charge_probes(probe, cost);
  pay_for_sample(&occurrence.events->counters[occurrence.index], time, (PROBED_PRICE_FACTOR - 1) * cost);
  return end_of_probe();
}

/* skewless_heap_changed(block, bytes, address, change) */
SEC("kprobe")
int on_release(struct saved_registers* context) {
  struct task_struct* task = bpf_get_current_task_btf();
  if (is_target(task, pid_of(task)))
    send_heap_change(FOURTH_ARGUMENT(context), FIRST_ARGUMENT(context), SECOND_ARGUMENT(context),
                     THIRD_ARGUMENT(context));
  return end_of_probe();
}
