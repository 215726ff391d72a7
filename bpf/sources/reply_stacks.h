/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The stack of a server's write that was slow to come. An event loop that has put a request aside shows nowhere else
 * which handler it belongs to. */
#pragma once

#include "sources/wait_stacks.h"

/* While replies are slow more often than the budget allows, it takes ever slower ones to get a stack. */
#define SLOW_REPLY_NS 1000000ULL
#define PERIODS_PER_REPLY_STACK 8
#define BURST_OF_REPLY_STACKS 64
#define REPLY_STACKS_PER_DOUBLING 8

struct reply_state {
  __u64 paid_until;
  __u64 time;    /* of the write whose stack is to be taken next */
  __u64 task;    /* that made it; 0 if there is none */
  __s64 walkers; /* where a tracepoint's program can be preempted, a second may come */
};

MAP(reply_states, BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(struct reply_state), 1);

/* Returns whether on_reply will take the stack of this write, which ends a silence of that length. */
static __always_inline bool order_reply_stack(__u64 time, __u64 silence) {
  struct reply_state* state = silence >= SLOW_REPLY_NS ? element(&reply_states, 0) : 0;
  if (!state) return false;
  const __u64 price = PERIODS_PER_REPLY_STACK * settings.period_ns;
  const __u64 level =
      skl_debt_level(state->paid_until, time, BURST_OF_REPLY_STACKS * price, REPLY_STACKS_PER_DOUBLING * price);
  if (level > 32 || silence >> level < SLOW_REPLY_NS) return false;
  state->paid_until = skl_pay(state->paid_until, time, price);
  state->time = time;
  state->task = bpf_get_current_task();
  return true;
}

/* It follows the program that sees writes, at the same tracepoint. That one must miss none, and so stays short: the
 * kernel skips a program that is already under way on the CPU. */
SEC("raw_tp")
int on_reply(void* context) {
  struct reply_state* state = element(&reply_states, 0);
  if (!state || !state->task) return 0;
  const __u64 time = *(volatile __u64*)&state->time;
  if (*(volatile __u64*)&state->task != bpf_get_current_task()) return 0;
  state->task = 0;
  const __u32 number = SKL_REPLY_CONTEXT * possible_cpus + bpf_get_smp_processor_id();
  struct cpu_state* cpu = element(&cpus, number);
  const __u32 pid = pid_of(bpf_get_current_task_btf());
  __sync_fetch_and_add(&state->walkers, 1);
  if (cpu && *(volatile __s64*)&state->walkers == 1)
    send_sample(cpu, walk_current(context, cpu, number, time, pid, SKL_RECORD_REPLY_STACK));
  __sync_fetch_and_add(&state->walkers, -1);
  return 0;
}
