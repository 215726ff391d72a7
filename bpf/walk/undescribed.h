/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Checking that code without unwind information has a frame of its own. */
#pragma once

#include "walk/window.h"

__noinline int scan_instruction(struct cpu_state* cpu) {
  return cpu ? skl_scan_one(cpu, &cpu->scan) : SKL_SCAN_UNKNOWN;
}

/* Not a function of its own, because BPF allows the walk no deeper calls. */
static __always_inline void replace_jit_rule(struct cpu_state* cpu) {
  const struct skl_rule rule = cpu->rule;
  const __u64 callers = find_mapping(cpu, skl_lookup_pc(&cpu->frame)) ? cpu->mapping.table_base : 0;
  /* Through memory, so that the verifier has one path to follow. */
  cpu->scan.start = skl_jit_caller_bytes(cpu, &cpu->frame, rule);
  cpu->scan.at = skl_first_jit_slot(&cpu->frame, rule);
  cpu->scan.loop_end = cpu->scan.at + (__u64)rule.bx_slot * SKL_JIT_WORDS_UNIT * 8;
  int word = SKL_JIT_OTHER_WORD;
#pragma nounroll
  for (int i = 0; i < SKL_JIT_MOST_WORDS && cpu->scan.at < cpu->scan.loop_end; ++i, cpu->scan.at += 8) {
    word = skl_try_jit_slot(cpu, cpu->scan.at, callers, cpu->scan.start);
    if (word != SKL_JIT_OTHER_WORD) break;
  }
  cpu->rule = skl_found_jit_rule(&cpu->frame, rule, cpu->scan.at, cpu->scan.start, word);
}

/* May replace cpu->rule. What is found holds only until that code is replaced, of which nothing tells us, so its
 * address must not stay in the cache. One that has a frame does, and is not looked at again. */
__noinline int correct_rule(struct cpu_state* cpu) {
  if (!cpu) return 0;
  if (!SKL_ARM64 && cpu->rule.kind == SKL_RULE_JIT) replace_jit_rule(cpu);
  if (!skl_is_undescribed(cpu->rule) || !skl_may_lack_frame(&cpu->frame, cpu->rule)) return 0;
  skl_begin_scan(&cpu->scan, cpu->frame.pc);
  int end = SKL_SCAN_GOES_ON;
#pragma nounroll
  for (int i = 0; i < SKL_MOST_SCANNED && end == SKL_SCAN_GOES_ON; ++i) end = scan_instruction(cpu);
  if (!skl_correct_rule(cpu, &cpu->frame, &cpu->scan, end, &cpu->rule)) return 0;
  const __u64 key = skl_lookup_pc(&cpu->frame) + cpu->salt;
  struct plain_rule* pair = cpu->plain_rules[plain_index(key)];
  if (pair[0].key == key) pair[0] = pair[1];
  pair[1].key = 0;
  return 0;
}
