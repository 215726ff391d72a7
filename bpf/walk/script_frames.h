/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Adding an interpreter's frames to a sample.
 *
 * A reader is a program of its own, loaded when its interpreter is first seen. It is entered by a tail call from a
 * function, and so returns to that function's caller. */
#pragma once

#include "abi/scripts.h"
#include "filter.h"
#include "walk/walk.h"

#define SCRIPT_READERS(name) MAP(name, BPF_MAP_TYPE_PROG_ARRAY, 4, SKL_MAX_SCRIPT_READERS)

/* The kernel allows a program 33 tail calls. */
#define MOST_VM_PASSES 32

/* A program can call only those of its own type. */
SCRIPT_READERS(perf_event_readers);
SCRIPT_READERS(raw_tp_readers);
SCRIPT_READERS(tracepoint_readers);
SCRIPT_READERS(kprobe_readers);

MAP(script_exchange, BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(struct skl_script_exchange), 1);

static __always_inline struct skl_script_exchange* exchange_of(const struct cpu_state* cpu) {
  return element(&script_exchange, cpu->counters.context);
}

/* Names this state's exchange to the reader that is called next. Returns false if it was named already. */
static __always_inline bool choose_exchange(const struct cpu_state* cpu, struct skl_script_exchange* exchange) {
  struct skl_script_exchange* first = element(&script_exchange, 0);
  if (!first) return false;
  const bool is_change = first->chosen != cpu->counters.context;
  exchange->waiting_tid = (__u32)bpf_get_current_task_btf()->pid;
  first->chosen = cpu->counters.context;
  return is_change;
}

static __always_inline __u64 awaited_futex(const struct saved_registers* saved) {
  enum { WAIT = 0, WAIT_BITSET = 9, COMMAND_MASK = 0x7f };
#if SKL_ARM64
  const __u64 is_futex = saved->regs[8] == 98, address = saved->regs[0], command = saved->regs[1] & COMMAND_MASK;
#else
  const __u64 is_futex = saved->orig_ax == 202, address = saved->di, command = saved->si & COMMAND_MASK;
#endif
  return is_futex && (command == WAIT || command == WAIT_BITSET) ? address : 0;
}

/* Gives the reader the frame at which the native walk has stopped. */
static __always_inline void begin_vm_pass(struct cpu_state* cpu, struct skl_script_exchange* exchange) {
  exchange->native = cpu->frame;
  exchange->is_sampled_frame = !cpu->depth;
  if (!cpu->depth) load_registers(&exchange->registers);
}

/* Returns the number of the process's reader, or -1 if it has none or that has nothing to do. */
__noinline int prepare_script_reader(struct cpu_state* cpu) {
  if (!cpu) return -1;
  struct task_struct* task = bpf_get_current_task_btf();
  struct skl_script_exchange* exchange = exchange_of(cpu);
  if (!exchange) return -1;
  struct skl_script_process* process = &exchange->task.process;
  if (find_script_process(cpu)) {
    *process = cpu->script_process;
  } else {
    /* A fork has its parent's interpreter, and need not wait for the collector to hear of it. */
    if (task->real_parent->self_exec_id != task->self_exec_id) return -1;
    const struct skl_script_process* parent = element(&script_processes, pid_of(task->real_parent));
    if (!parent) return -1;
    *process = *parent;
  }
  const bool stopped_in_vm = cpu->sample.end == SKL_WALK_NEEDS_READER;
  if (stopped_in_vm != skl_is_vm(&process->vm_code)) return -1;
  exchange->pass = exchange->frames_before_pass = exchange->is_sampled_frame = exchange->stack.count = 0;
  if (stopped_in_vm) begin_vm_pass(cpu, exchange);

  const struct saved_registers* saved = user_registers(task);
  const __u64 image = task->group_leader->start_time + (task->self_exec_id << 48);
  /* Salts are XORed with addresses, so two must not be as close as two addresses can be. */
  const __u64 spread = 0x9e3779b97f4a7c15ULL;
  exchange->task.salt = ((image * spread + cpu->sample.pid) * spread + cpu->counters.script_epoch) * spread;
  exchange->task.thread_pointer = THREAD_POINTER(task);
  exchange->task.futex = awaited_futex(saved);
#if SKL_ARM64
  exchange->task.last_saved = saved->regs[28];
#else
  exchange->task.last_saved = saved->r15;
#endif
  exchange->task.is_main_thread = cpu->sample.pid == cpu->sample.tid;
  exchange->hash = 0;
  choose_exchange(cpu, exchange);
  exchange->stack.record = cpu->sample.record;
  exchange->stack.record.kind = SKL_RECORD_SCRIPT_STACK;
  return (int)process->reader;
}

static __noinline int call_script_reader(void* context, void* readers, __u32 number) {
  bpf_tail_call(context, readers, number);
  return 0;
}

/* Takes the native walk on from where a reader's pass has ended. */
static __always_inline int walk_after_vm_pass(struct cpu_state* cpu, const struct skl_script_exchange* exchange) {
  __u64 depth = cpu->depth;
  SKL_OPAQUE(depth);
  if (depth >= SKL_MAX_FRAMES - 1) return SKL_END_DEPTH_LIMIT;
  const __u32 found = exchange->stack.count - exchange->frames_before_pass, end = exchange->stack.end;
  cpu->frames[depth] = SKL_VM_PASS_MARK + found;
  if (found) ++depth;
  cpu->irregular_depth = cpu->depth = depth;
  cpu->frame = exchange->native;
  if (end != SKL_SCRIPT_COMPLETE) {
    if (end == SKL_SCRIPT_UNREADABLE && cpu->frame.pc) return SKL_WALK_NEEDS_TABLE;
    if (!skl_walks_on_after(&cpu->vm_code, &cpu->frame, end)) {
      cpu->frames[depth] = skl_lookup_pc(&cpu->frame);
      if (cpu->frame.pc) ++cpu->depth;
      return (int)skl_end_after_vm_pass(end);
    }
    set_vm_code(cpu, 0);
  }
  return walk_to_end(cpu);
}

/* For when the reader has returned. Tells whether it is to make another pass. */
__noinline int end_vm_pass(struct cpu_state* cpu) {
  struct skl_script_exchange* exchange = cpu ? exchange_of(cpu) : 0;
  if (!cpu || !exchange) return 0;
  /* Another sample came between the choice and the reader. */
  if (exchange->waiting_tid && choose_exchange(cpu, exchange)) return 1;
  cpu->script_hash = exchange->hash;
  if (cpu->sample.end == SKL_WALK_NEEDS_READER && exchange->hash) {
    cpu->sample.end = (__u8)walk_after_vm_pass(cpu, exchange);
    if (cpu->sample.end == SKL_WALK_NEEDS_READER && ++exchange->pass < MOST_VM_PASSES) {
      exchange->frames_before_pass = exchange->stack.count;
      exchange->native = cpu->frame;
      exchange->is_sampled_frame = 0;
      choose_exchange(cpu, exchange);
      return 1;
    }
  }
  exchange->waiting_tid = 0;
  return 0;
}

/* For a task whose user stack has just been walked. `readers` is the map for the calling program's type. */
static __always_inline void add_script_frames(struct cpu_state* cpu, void* context, void* readers) {
  if (!settings.script_frames || !cpu->counters.script_epoch) return;
  const int number = prepare_script_reader(cpu);
#pragma nounroll
  for (int pass = 0; pass < MOST_VM_PASSES && number >= 0; ++pass) {
    call_script_reader(context, readers, (__u32)number);
    if (!end_vm_pass(cpu)) break;
  }
  /* The collector makes the passes that are left. */
  if (cpu->sample.end == SKL_WALK_NEEDS_READER) cpu->sample.end = SKL_WALK_NEEDS_TABLE;
}

enum { SCRIPT_NOT_SENT, SCRIPT_SENT, SCRIPT_SENT_URGENTLY };

__noinline int send_script_stack(struct cpu_state* cpu) {
  struct skl_script_exchange* exchange = cpu ? exchange_of(cpu) : 0;
  if (!exchange) return SCRIPT_NOT_SENT;
  __u64 count = exchange->stack.count;
  SKL_OPAQUE(count);
  if (count > SKL_MAX_SCRIPT_FRAMES) return SCRIPT_NOT_SENT;
  const __u32 bytes = (__u32)(offsetof(struct skl_script_stack, frames) + count * sizeof(struct skl_script_frame));
  cpu->bytes_until_fill_check -= bytes < cpu->bytes_until_fill_check ? bytes : cpu->bytes_until_fill_check;
  if (bpf_ringbuf_output(&ring, &exchange->stack, bytes, BPF_RB_NO_WAKEUP)) return SCRIPT_NOT_SENT;
  return exchange->stack.absent || exchange->stack.is_urgent ? SCRIPT_SENT_URGENTLY : SCRIPT_SENT;
}
