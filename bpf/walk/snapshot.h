/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Handing the rest of a walk to the collector: the frame where it stopped, and the live part of the stack. */
#pragma once

#include "walk/user_registers.h"

/* Enough for most stacks. It is the limit where the top is unknown, and when the ring is three quarters full: the
 * collector is woken at one quarter, and on a busy machine may take many milliseconds to come. */
#define SHORT_SNAPSHOT_PAGES 8
#define LARGEST_STACK (64 << 20)

static __always_inline void stamp(struct skl_record* record, const struct cpu_state* cpu, enum skl_record_kind kind) {
  record->time = cpu->sample.record.time;
  record->state = cpu->sample.record.state;
  record->kind = kind;
}

static __always_inline struct skl_identity identity_of(struct task_struct* task) {
  return (struct skl_identity){task->group_leader->start_time, task->self_exec_id};
}

/* A page that was never touched cannot be read, and a large frame may hold many: the collector gets those that can. */
__noinline int copy_page(struct cpu_state* cpu, __u64 start) {
  if (!cpu) return 0;
  struct skl_stack_page* page = bpf_ringbuf_reserve(&ring, sizeof *page, 0);
  if (!page) {
    cpu->sample.flags |= SKL_SAMPLE_SNAPSHOT_CUT;
    return 0;
  }
  stamp(&page->record, cpu, SKL_RECORD_STACK_PAGE);
  page->start = start;
  if (bpf_probe_read_user(page->bytes, (__u32)(SKL_PAGE_BYTES - start % SKL_PAGE_BYTES), (const void*)start))
    bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
  else
    bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
  return 0;
}

__noinline int copy_range(struct cpu_state* cpu, __u64 start, __u64 end) {
  if (!cpu) return 0;
  const bool crowded = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_bytes / 4 * 3;
  const __u64 limit = start + (crowded ? SHORT_SNAPSHOT_PAGES : SKL_SNAPSHOT_PAGES - 1) * SKL_PAGE_BYTES;
  if (end > limit) cpu->sample.flags |= SKL_SAMPLE_SNAPSHOT_CUT;
  /* Through memory, so that the verifier does not follow these values around the loop. */
  cpu->window_start = start;
  cpu->window_bytes = end > limit ? limit : end;
#pragma nounroll
  for (int i = 0; i < SKL_SNAPSHOT_PAGES && cpu->window_start < cpu->window_bytes; ++i) {
    copy_page(cpu, cpu->window_start);
    cpu->window_start = (cpu->window_start | (SKL_PAGE_BYTES - 1)) + 1;
  }
  return 0;
}

/* x86-64 puts the vector registers at the top of a signal stack, aligned, and a sigcontext that points to them just
 * below. Their size depends on the CPU and on the thread: with AMX it is 11 KB. */
#define VECTORS_ALIGNMENT 64
#define MOST_VECTOR_BYTES (12 << 10)
#define SIGCONTEXT_TO_VECTORS 408
#define SIGCONTEXT_VECTORS_POINTER 184

/* The stack pointer of the code that the outermost handler interrupted, or 0 if it is not found, as on arm64. */
__noinline __u64 find_interrupted_stack(__u64 top) {
  if (SKL_ARM64) return 0;
  __u64 vectors = top & ~(VECTORS_ALIGNMENT - 1ULL);
#pragma nounroll
  for (int i = 0; i < MOST_VECTOR_BYTES / VECTORS_ALIGNMENT; ++i, vectors -= VECTORS_ALIGNMENT) {
    const __u64 context = vectors - SIGCONTEXT_TO_VECTORS;
    __u64 word = 0;
    bpf_probe_read_user(&word, sizeof word, (const void*)(context + SIGCONTEXT_VECTORS_POINTER));
    if (word != vectors) continue;
    if (bpf_probe_read_user(&word, sizeof word, (const void*)(context + SKL_SIGCONTEXT_SP))) return 0;
    return word;
  }
  return 0;
}

static __always_inline __u64 lowest_live_word(__u64 sp) { return (sp - SKL_RED_ZONE) & ~7ULL; }

/* Returns 0 if the ring had no room. */
__noinline int send_snapshot(struct cpu_state* cpu) {
  if (!cpu) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  struct skl_resume* resume = bpf_ringbuf_reserve(&ring, sizeof *resume, 0);
  if (!resume) return 0;
  stamp(&resume->record, cpu, SKL_RECORD_RESUME);
  resume->identity = identity_of(task);
  resume->frame = cpu->frame;
  load_registers(&resume->registers);
  bpf_ringbuf_submit(resume, BPF_RB_NO_WAKEUP);

  /* The first thread's stack ends where the kernel began it. C libraries put another thread's descriptor just above
   * its stack, and a signal stack is registered. Of other stacks, such as a fiber's, nothing is known. */
  __u64 sp = cpu->frame.sp;
  const __u64 own_top = task->pid == task->tgid ? task->mm->start_stack : THREAD_POINTER(task);
  const __u64 short_bytes = SHORT_SNAPSHOT_PAGES * SKL_PAGE_BYTES;
  if (sp - task->sas_ss_sp < task->sas_ss_size) {
    const __u64 signal_top = task->sas_ss_sp + task->sas_ss_size;
    copy_range(cpu, lowest_live_word(sp), signal_top);
    cpu->sample.flags |= SKL_SAMPLE_SNAPSHOT_CUT;
    sp = find_interrupted_stack(signal_top);
    if (!sp) sp = own_top - short_bytes;
  }
  const __u64 start = lowest_live_word(sp);
  if (own_top - sp < LARGEST_STACK) {
    copy_range(cpu, start, own_top + 1);
  } else if (THREAD_POINTER(task) - sp < LARGEST_STACK) { /* the child of a fork from such a thread */
    copy_range(cpu, start, THREAD_POINTER(task));
  } else {
    copy_range(cpu, start, start + short_bytes);
    cpu->sample.flags |= SKL_SAMPLE_SNAPSHOT_CUT;
  }
  return 1;
}
