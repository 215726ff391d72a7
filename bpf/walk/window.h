/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reading the user's stack through a copy of a page or two, so that most words cost no call. */
#pragma once

#include "state.h"

#define skl_memory cpu_state /* for abi/step.h */

static __always_inline bool read_window(struct cpu_state* cpu, __u64 start, __u64 bytes) {
  /* This never holds, but the verifier of Linux 6.1 takes no bound from a comparison of two variables. */
  SKL_OPAQUE(bytes);
  if (bytes > WINDOW_BYTES) return false;
  cpu->window_start = start;
  cpu->window_bytes = bpf_probe_read_user(cpu->window, (__u32)bytes, (const void*)start) ? 0 : bytes;
  return cpu->window_bytes != 0;
}

/* A read costs more than a page of bytes does, so the window takes all that is left below `stack_top`, if that fits.
 * Otherwise it ends with its page, because the next may not be mapped and would fail the whole read. */
static __always_inline bool refill_window(struct cpu_state* cpu, __u64 address) {
  const __u64 start = address & ~63ULL;
  const __u64 to_top = (cpu->stack_top - start + 7) & ~7ULL;
  if (address < cpu->stack_top && to_top <= WINDOW_BYTES && cpu->stack_top != cpu->top_above_hole) {
    if (read_window(cpu, start, to_top)) return true;
    cpu->top_above_hole = cpu->stack_top;
  }
  return read_window(cpu, start, SKL_PAGE_BYTES - start % SKL_PAGE_BYTES);
}

static __always_inline __u64 window_word(const struct cpu_state* cpu, __u64 offset) {
  return *(const __u64*)((const char*)cpu->window + (offset & (WINDOW_BYTES - 8)));
}

/* Into cpu->word. The verifier's time, which every capture waits for, grows with each copy that is made in line. */
__noinline int load_word(struct cpu_state* cpu, __u64 address) {
  if (!cpu || (address - cpu->window_start >= cpu->window_bytes && !refill_window(cpu, address))) return 0;
  cpu->word = window_word(cpu, address - cpu->window_start);
  return 1;
}

static __always_inline bool skl_read_word(struct cpu_state* cpu, __u64 address, __u64* word) {
  if (!load_word(cpu, address)) return false;
  *word = cpu->word;
  return true;
}

static __always_inline bool skl_read_code(struct cpu_state* cpu, void* to, __u32 bytes, __u64 address) {
  (void)cpu;
  return !bpf_probe_read_user(to, bytes, (const void*)address);
}

static __always_inline bool skl_read_live(struct cpu_state* cpu, __u64 address, __u64* word) {
  const bool is_read = skl_read_code(cpu, &cpu->word, sizeof *word, address);
  *word = cpu->word;
  return is_read;
}

int find_mapping(struct cpu_state* cpu, __u64 pc);
#define skl_is_code(cpu, address) (find_mapping(cpu, address) != 0)
#define skl_thread_pointer(cpu) THREAD_POINTER(bpf_get_current_task_btf())

/* The register saved `words` below the CFA, or `kept` if that is 0. Which of the two differs from frame to frame, and
 * the branch predictor is cold, so this does not branch. `cfa` counts from the start of the window. */
static __always_inline __u64 saved_or_kept(const struct cpu_state* cpu, __u64 cfa, __u64 words, __u64 kept) {
  __s64 is_saved = -(__s64)words;
  SKL_OPAQUE(is_saved);
  is_saved >>= 63;
  SKL_OPAQUE(is_saved);
  return kept ^ ((kept ^ window_word(cpu, cfa - words * 8)) & (__u64)is_saved);
}

#include "abi/step.h"
