/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Checking that code without unwind information has a frame of its own. */
#pragma once

#include "walk/window.h"

__noinline int scan_instruction(struct cpu_state* cpu) {
  struct skl_memory memory = {.cpu = cpu};
  return cpu ? skl_scan_one(&memory, &cpu->scan) : SKL_SCAN_UNKNOWN;
}

/* May replace cpu->rule. What is found holds only until that code is replaced, of which nothing tells us, so its
 * address must not stay in the cache. One that has a frame does, and is not looked at again. */
__noinline int correct_rule(struct cpu_state* cpu) {
  if (!cpu || !skl_may_lack_frame(&cpu->frame, cpu->rule)) return 0;
  skl_begin_scan(&cpu->scan, cpu->frame.pc);
  int end = SKL_SCAN_GOES_ON;
#pragma nounroll
  for (int i = 0; i < SKL_MOST_SCANNED && end == SKL_SCAN_GOES_ON; ++i) end = scan_instruction(cpu);
  struct skl_memory memory = {.cpu = cpu};
  if (!skl_correct_rule(&memory, &cpu->frame, &cpu->scan, end, &cpu->rule)) return 0;
  const __u64 key = skl_lookup_pc(&cpu->frame) + cpu->salt;
  struct plain_rule* pair = cpu->plain_rules[plain_index(key)];
  if (pair[0].key == key) pair[0] = pair[1];
  pair[1].key = 0;
  return 0;
}
