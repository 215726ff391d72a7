/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Taking a stack's callers from the thread's previous sample.
 *
 * A walk follows from the rules and from the words that it reads. Once it reaches a frame with the address and the
 * stack pointer of a known one, the rules ahead are known too, for as long as the words are the same. So the rest is
 * accepted only after every return address, and every frame pointer that a rule used, has been compared. That needs no
 * search, and no load waits for the one before. */
#pragma once

#include "walk/window.h"

static __always_inline struct known_stack* known_stack_of(struct cpu_state* cpu) {
  __u64 way = cpu->sample.tid % SKL_KNOWN_STACKS;
  SKL_OPAQUE(way);
  return &cpu->known_stacks[way % SKL_KNOWN_STACKS];
}

static __always_inline struct known_frame* known_frame(struct known_stack* known, __u64 index) {
  SKL_OPAQUE(index);
  return &known->frames[index % SKL_MAX_FRAMES];
}

static __always_inline __u64 known_sp(const struct known_stack* known, const struct known_frame* frame) {
  return known->root_sp - (__u32)((__u32)known->root_sp - frame->step.sp);
}

/* Makes the innermost of the first `count` known frames the next that the walk may meet. */
static __always_inline void choose_candidate(struct cpu_state* cpu, struct known_stack* known, __u64 count) {
  __s64 none = (__s64)count - 1;
  SKL_OPAQUE(none);
  cpu->candidate = count - 1;
  cpu->candidate_sp = known_sp(known, known_frame(known, count - 1)) | (__u64)(none >> 63);
}

static __always_inline void begin_reuse(struct cpu_state* cpu) {
  struct known_stack* known = known_stack_of(cpu);
  const bool usable = cpu->sample.record.kind == SKL_RECORD_SAMPLE && known->salt == cpu->salt;
  choose_candidate(cpu, known, usable ? known->reusable : 0);
  cpu->stack_top = known->root_sp;
  cpu->irregular_depth = 0;
}

/* Whether a step that took its CFA from the frame pointer would now find another. It does not branch. */
static __always_inline __u64 cfa_difference(const struct known_frame* frame, __u64 fp, __u64 cfa) {
  __s64 by_fp = -(__s64)frame->step.fp_to_cfa;
  SKL_OPAQUE(by_fp);
  by_fp >>= 63;
  SKL_OPAQUE(by_fp);
  return (fp + frame->step.fp_to_cfa - cfa) & (__u64)by_fp;
}

/* The next two repeat known steps, from the frame numbered cpu->candidate with the frame pointer cpu->candidate_fp.
 * Each step that gives what it gave before moves those on to its caller. This one takes a single step, wherever it
 * lies, and tells whether it held. */
__noinline int check_one_step(struct cpu_state* cpu) {
  if (!cpu) return 0;
  struct known_stack* known = known_stack_of(cpu);
  const struct known_frame* frame = known_frame(known, cpu->candidate);
  const struct known_frame* caller = known_frame(known, cpu->candidate - 1);
  const __u64 cfa = known_sp(known, caller);
  __u64 return_address;
  if (cfa_difference(frame, cpu->candidate_fp, cfa) ||
      (frame->step.fp && !skl_read_word(cpu, cfa - frame->step.fp * 8ULL, &cpu->candidate_fp)) ||
      !skl_read_word(cpu, cfa - frame->step.ra * 8ULL, &return_address) ||
      skl_strip_signature(return_address) - 1 != caller->pc)
    return 0;
  --cpu->candidate;
  return 1;
}

/* Goes on from there while the steps hold and lie in the window. Returns 0 once one does not. */
__noinline int check_steps_in_window(struct cpu_state* cpu) {
  if (!cpu) return 0;
  struct known_stack* known = known_stack_of(cpu);
  __u64 index = cpu->candidate;
  __u64 fp = cpu->candidate_fp;
  const struct known_frame* frame = known_frame(known, index);
  __u64 steps = 0; /* it is spilled, and early Linux 5.15 follows only spills of 8 bytes */
#pragma nounroll
  for (; steps < 8 && index; ++steps, --index) {
    const struct known_frame* caller = known_frame(known, index - 1);
    const __u64 cfa = (__u32)(caller->step.sp - (__u32)cpu->window_start);
    const __u64 pc = skl_strip_signature(window_word(cpu, cfa - frame->step.ra * 8ULL)) - 1;
    __u64 differs = (pc ^ caller->pc) | cfa_difference(frame, fp, cpu->window_start + cfa);
    differs |= (cpu->window_bytes - cfa) >> 63;
    SKL_OPAQUE(differs);
    if (differs) break;
    fp = saved_or_kept(cpu, cfa, frame->step.fp, fp);
    frame = caller;
  }
  cpu->candidate = index;
  cpu->candidate_fp = fp;
  return steps == 8;
}

/* The same in a third of the time, eight steps at once, where no frame pointer matters any more. */
__noinline int check_return_addresses(struct cpu_state* cpu) {
  if (!cpu) return 0;
  struct known_stack* known = known_stack_of(cpu);
  if (cpu->candidate >= known->without_fp) return 0;
#pragma nounroll
  for (__u64 round = 0; round < 8; ++round) {
    __u64 last = cpu->candidate - 8;
    SKL_OPAQUE(last);
    if (last >= SKL_MAX_FRAMES - 8) break;
    const struct known_frame* frames = &known->frames[last];
    const __u32 start = (__u32)cpu->window_start;
    __u64 differs = (cpu->window_bytes - (frames->step.sp - start)) >> 63;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const __u64 word = window_word(cpu, frames[i].step.sp - start - frames[i + 1].step.ra * 8U);
      differs |= (skl_strip_signature(word) - 1) ^ frames[i].pc;
      SKL_OPAQUE(differs);
    }
    if (differs) break;
    cpu->candidate = last;
  }
  return 0;
}

/* Takes at least 32 steps. Returns 0 if one did not hold, or if the root is reached. */
__noinline int check_some_steps(struct cpu_state* cpu) {
  if (!cpu) return 0;
  int in_window = 0;
#pragma nounroll
  for (int i = 0; i < 32; ++i) {
    if (!cpu->candidate || (!in_window && !check_one_step(cpu))) return 0;
    check_return_addresses(cpu);
    in_window = check_steps_in_window(cpu);
  }
  return 1;
}

/* Passes over the known frames below cpu->frame. If the next is that very frame and its callers all still stand, makes
 * them part of the sample and returns 1. */
__noinline int reuse_callers(struct cpu_state* cpu) {
  if (!cpu) return 0;
  struct known_stack* known = known_stack_of(cpu);
#pragma nounroll
  for (int i = 0; i < 8 && cpu->candidate_sp < cpu->frame.sp; ++i) choose_candidate(cpu, known, cpu->candidate);
  const __u64 shared = cpu->candidate + 1;
  if (cpu->candidate_sp != cpu->frame.sp || known_frame(known, cpu->candidate)->pc != cpu->frame.pc - 1 ||
      cpu->frame.interrupted || cpu->frame.sp_is_lower_bound || shared + cpu->depth > SKL_MAX_FRAMES)
    return 0;

  cpu->candidate_fp = cpu->frame.fp;
#pragma nounroll
  for (int i = 0; i < SKL_MAX_FRAMES / 32 && check_some_steps(cpu);) ++i;
  if (!cpu->candidate) {
    cpu->sample.shared_frames = (__u16)shared;
    return 1;
  }
  /* The frames up to there will be walked again, and cannot lead to a match. */
  choose_candidate(cpu, known, cpu->candidate);
  return 0;
}

/* Copies some of the new frames, from the one numbered `first`. Returns 0 after the last. */
__noinline int remember_some_frames(struct cpu_state* cpu, __u32 first) {
  if (!cpu) return 0;
  struct known_stack* known = known_stack_of(cpu);
  const __u64 leaf = cpu->sample.shared_frames + cpu->depth - 1;
  __u64 index = first;
#pragma nounroll
  for (int i = 0; i < 16; ++i, ++index) {
    SKL_OPAQUE(index);
    if (index >= cpu->depth) return 0;
    struct known_frame* frame = known_frame(known, leaf - index);
    frame->pc = cpu->frames[index % SKL_MAX_FRAMES];
    frame->step = cpu->steps[index % SKL_MAX_FRAMES];
    if (frame->step.fp_to_cfa && leaf - index < known->without_fp) known->without_fp = leaf - index;
  }
  return 1;
}

/* For a complete stack. The collector does the same when it gets the sample. */
__noinline int remember_stack(struct cpu_state* cpu) {
  if (!cpu) return 0;
  struct known_stack* known = known_stack_of(cpu);
  cpu->sample.flags |= SKL_SAMPLE_KNOWN;
  known->salt = cpu->salt;
  if (!cpu->sample.shared_frames) known->root_sp = cpu->frame.sp;
  if (known->without_fp >= cpu->sample.shared_frames) known->without_fp = SKL_MAX_FRAMES;
  known->reusable = cpu->sample.shared_frames + cpu->depth - cpu->irregular_depth;
#pragma nounroll
  for (__u32 first = 0; first < SKL_MAX_FRAMES && remember_some_frames(cpu, first);) first += 16;
  return 0;
}

/* For a sample that the collector will not get. The next one is then sent in full. */
static __always_inline void forget_stack(struct cpu_state* cpu) { known_stack_of(cpu)->reusable = 0; }
