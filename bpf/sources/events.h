/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sampling the running thread where an event occurs: a counter, a tracepoint, a system call, a probe or an allocation.
 *
 * An event can fire within a tick or within another event, and the program of a probe can be preempted. So each sample
 * claims a state of its own from those of its CPU. */
#pragma once

#include "filter.h"
#include "sample.h"
#include "sources/event_budget.h"

SHARED_ARRAY(cpu_events, sizeof(struct skl_cpu_events), 1);

/* One that is to be sampled. */
struct occurrence {
  struct skl_cpu_events* events;
  __u64 index; /* the event's number, less 1 */
  __u64 time;
  __u64 periods;
  __u32 pid;
};

/* In the place of a number of words that follow the user frames. */
#define KERNEL_FRAMES (-1)

/* Fills in all but the time and the periods. False if this task or CPU is not sampled. */
static __always_inline bool begin_occurrence(struct occurrence* occurrence, __u64 event) {
  struct task_struct* task = bpf_get_current_task_btf();
  occurrence->pid = pid_of(task);
  if (!is_target(task, occurrence->pid)) return false;
  __u64 index = event - 1;
  SKL_OPAQUE(index);
  occurrence->index = index % SKL_MAX_EVENTS;
  occurrence->events = element(&cpu_events, bpf_get_smp_processor_id());
  return occurrence->events && occurrence->events->is_sampled;
}

static __always_inline bool is_due(struct occurrence* occurrence, __u64 tally_index, __u64 occurrences) {
  struct skl_event_tally* tally = &occurrence->events->tallies[tally_index];
  const __u64 period = event_settings.occurrences_per_period[occurrence->index];
  occurrence->periods = count_occurrences(tally, occurrences, period);
  if (!occurrence->periods) return false;
  const __u64 backlog = backlog_doublings(occurrence->events);
  if (!is_within_budget(tally, occurrence->periods, period, backlog)) return false;
  __sync_fetch_and_add(&tally->covered, occurrence->periods * period);
  occurrence->time = bpf_ktime_get_ns();
  choose_gap(tally, divisor_at(&occurrence->events->counters[occurrence->index], occurrence->time, backlog), period);
  return true;
}

/* The number of a free state, or SKL_EVENT_STATES. Only one CPU touches the claims, and of two programs that meet in
 * here the later sees the earlier's. This needs no exchange, which arm64 lacks before Linux 5.18. */
__noinline int claim_state(struct skl_cpu_events* events) {
  if (!events) return SKL_EVENT_STATES;
  for (int state = 0; state < SKL_EVENT_STATES; ++state) {
    __sync_fetch_and_add(&events->claims[state], 1);
    if (*(volatile __s32*)&events->claims[state] == 1) return state;
    __sync_fetch_and_add(&events->claims[state], -1);
  }
  return SKL_EVENT_STATES;
}

static __always_inline void add_words(struct cpu_state* cpu, const __u64* words, int count) {
  __u64 depth = cpu->depth;
  SKL_OPAQUE(depth);
  if (depth > SKL_MAX_FRAMES) return;
  for (int word = 0; word < count; ++word) cpu->frames[depth + (__u64)word] = words[word];
  cpu->sample.kernel_frames = (__u8)count;
}

/* `readers` is as for add_script_frames. */
static __always_inline void sample_event(void* context, void* readers, const struct occurrence* occurrence,
                                         const __u64* words, int word_count) {
  struct skl_event_counters* counters = &occurrence->events->counters[occurrence->index];
  __sync_fetch_and_add(&counters->taken, 1);
  __u64 state = (__u64)claim_state(occurrence->events);
  SKL_OPAQUE(state);
  if (state >= SKL_EVENT_STATES) {
    __sync_fetch_and_add(&counters->no_state, 1);
    return;
  }
  const __u32 number = (SKL_FIRST_EVENT_CONTEXT + (__u32)state) * possible_cpus + bpf_get_smp_processor_id();
  struct cpu_state* cpu = element(&cpus, number);
  if (!cpu) return;

  struct task_struct* task = bpf_get_current_task_btf();
  begin_sample(cpu, occurrence->time, number, occurrence->pid, tid_of(task));
  cpu->sample.event = (__u8)(occurrence->index + 1);
  cpu->sample.periods = (__u16)occurrence->periods;
  bool urgent = false;
  if (has_user_stack(task)) {
    urgent = add_user_frames(cpu, context);
    add_script_frames(cpu, context, readers);
    if (settings.unwind == SKL_UNWIND_TABLES && cpu->sample.end == SKL_END_COMPLETE) remember_stack(cpu);
  }
  if (word_count == KERNEL_FRAMES) add_kernel_frames(cpu, context);
  if (words) add_words(cpu, words, word_count);

  cpu->sample.number = counters->sent[state] + 1;
  if (send_sample(cpu, urgent)) {
    ++counters->sent[state];
  } else {
    __sync_fetch_and_add(&counters->ring_full, 1);
    forget_stack(cpu);
  }
  pay_for_sample(counters, occurrence->time, cpu->sample.walk_ns + cpu->ring_ns);
  __sync_fetch_and_add(&occurrence->events->claims[state], -1);
}

/* The context of a perf event's program: struct bpf_perf_event_data. */
struct overflow {
  union {
    struct saved_registers registers;
    __u64 words[SKL_ARM64 ? 34 : 21];
  };
  __u64 occurrences;
};

/* Each link's cookie is the number of its event. Returning 0 keeps perf from writing a sample of its own. */
SEC("perf_event")
int on_counter(struct overflow* context) {
  struct occurrence occurrence;
  if (begin_occurrence(&occurrence, bpf_get_attach_cookie(context)) &&
      is_due(&occurrence, occurrence.index, context->occurrences))
    sample_event(context, &perf_event_readers, &occurrence, 0, (__s64)context->registers.pc < 0 ? KERNEL_FRAMES : 0);
  return 0;
}

/* Returning 0 would hide the tracepoint from every other user of perf. */
SEC("tracepoint")
int on_tracepoint(void* context) {
  struct occurrence occurrence;
  if (begin_occurrence(&occurrence, bpf_get_attach_cookie(context)) && is_due(&occurrence, occurrence.index, 1))
    sample_event(context, &tracepoint_readers, &occurrence, 0, KERNEL_FRAMES);
  return 1;
}

/* sys_enter(registers, number) */
SEC("raw_tp/sys_enter")
int on_syscall(__u64* context) {
  struct occurrence occurrence;
  __u64 number = context[1] < SKL_SYSCALL_NUMBERS ? context[1] : SKL_SYSCALL_NUMBERS - 1;
  SKL_OPAQUE(number);
  if (!begin_occurrence(&occurrence, event_settings.syscalls) ||
      !is_due(&occurrence, SKL_MAX_EVENTS + number % SKL_SYSCALL_TALLIES, 1))
    return 0;
  if (IS_32_BIT(user_registers(bpf_get_current_task_btf()))) number += SKL_SYSCALL_32_BIT;
  sample_event(context, &raw_tp_readers, &occurrence, &number, 1);
  return 0;
}

/* With sessions, a probe's program gives 1 to be spared the function's return. */
static __always_inline int end_of_probe(void) { return event_settings.has_uprobe_sessions ? 1 : 0; }

/* The first instruction of a function in a file. */
SEC("kprobe")
int on_call(void* context) {
  struct occurrence occurrence;
  if (begin_occurrence(&occurrence, bpf_get_attach_cookie(context)) && is_due(&occurrence, occurrence.index, 1))
    sample_event(context, &kprobe_readers, &occurrence, 0, 0);
  return end_of_probe();
}
