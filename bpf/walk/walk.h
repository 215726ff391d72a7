/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Walking the user stack of the task that runs now.
 *
 * Most frames go through walk_cached, which calls nothing: their rule is in the CPU's cache and their saved registers
 * are in its window on the stack. The rest go through walk_one, until reuse_callers finds the remainder known. These
 * are global functions, which the verifier checks once each, whatever the number of frames. */
#pragma once

#include "walk/reuse.h"
#include "walk/undescribed.h"
#include "walk/user_registers.h"
#include "walk/vm_code.h"

static __always_inline const __u32* table_word(__u32 index) {
  const __u32* page = element(&table_pages, index / SKL_WORDS_PER_PAGE);
  return page ? page + index % SKL_WORDS_PER_PAGE : 0;
}

/* Puts the process's mapping that holds `pc` into cpu->mapping. The searches halve a step rather than a range, so that
 * no value depends on a branch and the verifier has one path to follow. */
__noinline int find_mapping(struct cpu_state* cpu, __u64 pc) {
  if (!cpu) return 0;
  __u64 first = cpu->process.first_mapping;
  __u64 count = cpu->process.mapping_count;
  if (!count) return 0;
  for (int step = 0; step < SKL_MAPPING_SEARCH_STEPS && count > 1; ++step) {
    const __u64 half = count / 2;
    const struct skl_mapping* middle = element(&mappings, (__u32)(first + half));
    if (!middle) return 0;
    first += half & (__u64)((__s64)(middle->start - pc - 1) >> 63);
    count -= half;
  }
  const struct skl_mapping* found = element(&mappings, (__u32)first);
  if (!found || pc < found->start || pc >= found->end) return 0;
  cpu->mapping = *found;
  return 1;
}

/* The number of the rule for `pc`, or -1 if the collector has not given us one. */
__noinline int find_rule_number(struct cpu_state* cpu, __u64 pc) {
  if (!cpu) return -1;
  const struct skl_mapping* mapping = &cpu->mapping;
  if (pc - mapping->start >= mapping->end - mapping->start && !find_mapping(cpu, pc)) return -1;
  if (!mapping->blocks) return (int)mapping->table;
  const __u64 offset = pc - mapping->table_base;
  if (offset >> SKL_BLOCK_BITS >= mapping->blocks) return 0;

  const __u32 block = mapping->table + (__u32)(offset >> SKL_BLOCK_BITS);
  const __u32* first_row = table_word(block);
  const __u32* end_row = table_word(block + 1);
  if (!first_row || !end_row) return -1;
  const __u64 last_match = (__u32)offset << SKL_ROW_RULE_BITS | SKL_ROW_RULE_MASK;
  __u64 row = mapping->table + *first_row - 1;
  __u64 count = *end_row - *first_row + 1;
  const __u32* lowest = table_word((__u32)row);
  const __u32* highest = table_word((__u32)(row + count - 1));
  if (lowest && highest) FETCH(*lowest), FETCH(*highest);
  for (int step = 0; step <= SKL_BLOCK_BITS && count > 1; ++step) {
    const __u64 half = count / 2;
    const __u32* middle = table_word((__u32)(row + half));
    if (!middle) return -1;
    row += half & (__u64)((__s64)(*middle - last_match - 1) >> 63);
    count -= half;
  }
  const __u32* found = table_word((__u32)row);
  return found ? (int)(*found & SKL_ROW_RULE_MASK) : -1;
}

/* Does what skl_step would, for as long as the rule is plain and cached, the frame lies in the window, and no known
 * frame is met. Returns 0 if it took no step. */
__noinline int walk_cached(struct cpu_state* cpu) {
  if (!cpu || cpu->frame.interrupted || cpu->frame.sp_is_lower_bound) return 0;
  __u64 pc = cpu->frame.pc - 1;
  __u64 sp = cpu->frame.sp - cpu->window_start; /* like cfa below, from the start of the window */
  if (sp > cpu->window_bytes) return 0;
#pragma nounroll
  for (int i = 0; i < 8; ++i) {
    const struct plain_rule* rule = find_plain(cpu->plain_rules[plain_index(pc + cpu->salt)], pc + cpu->salt);
    if (!rule) break;
    const __u64 cfa = (rule->by_fp ? cpu->frame.fp - cpu->window_start : sp) + rule->cfa_offset;
    __u64 depth = cpu->depth;
    SKL_OPAQUE(depth);
    if (cfa > cpu->window_bytes || cfa % 8 || cfa < sp + rule->lowest * 8ULL || depth >= SKL_MAX_FRAMES) break;
    cpu->frames[depth] = pc;
    cpu->steps[depth] = plain_step(cpu->window_start + sp, rule);
    cpu->depth = depth + 1;
    sp = cfa;
    pc = skl_strip_signature(window_word(cpu, cfa - rule->ra * 8ULL)) - 1;
    cpu->frame.fp = saved_or_kept(cpu, cfa, rule->fp, cpu->frame.fp);
    cpu->frame.bx = saved_or_kept(cpu, cfa, rule->bx, cpu->frame.bx);
    SKL_OPAQUE(sp);
    if (cpu->window_start + sp >= cpu->candidate_sp) break;
  }
  const __u64 sp_before = cpu->frame.sp;
  cpu->frame.pc = pc + 1;
  cpu->frame.sp = cpu->window_start + sp;
  return cpu->frame.sp != sp_before;
}

/* Puts the rule for `pc` into cpu->rule. Returns SKL_WALK_GOES_ON, or what the walk needs instead. */
__noinline int find_rule(struct cpu_state* cpu, __u64 pc) {
  if (!cpu) return SKL_WALK_NEEDS_TABLE;
  if (is_in_vm_range(cpu, pc)) return SKL_WALK_NEEDS_READER;
  const __u64 key = pc + cpu->salt;
  struct other_rule* other = &cpu->other_rules[key % OTHER_CACHE_ENTRIES];
  if (other->key == key) {
    cpu->rule = other->rule;
    return SKL_WALK_GOES_ON;
  }
  struct plain_rule* pair = cpu->plain_rules[plain_index(key)];
  const struct plain_rule* cached = cpu->frame.interrupted ? 0 : find_plain(pair, key);
  if (cached) {
    cpu->rule = rule_of(cached);
    return SKL_WALK_GOES_ON;
  }

  const struct skl_rule* found = element(&rules, (__u32)find_rule_number(cpu, pc));
  if (!found) return SKL_WALK_NEEDS_TABLE;
  if (is_vm_rule(cpu, found)) return SKL_WALK_NEEDS_READER;
  cpu->rule = *found;
  struct plain_rule plain;
  if (!cpu->frame.interrupted && make_plain(&plain, key, cpu->rule)) {
    pair[1] = pair[0];
    pair[0] = plain;
  } else {
    *other = (struct other_rule){key, cpu->rule};
  }
  return SKL_WALK_GOES_ON;
}

/* Notes how the newest frame, whose stack pointer is `sp`, was left by cpu->rule. */
__noinline int note_step(struct cpu_state* cpu, __u64 sp, int was_ordinary) {
  if (!cpu) return 0;
  struct plain_rule plain = {};
  const __u64 size = cpu->frame.sp - sp;
  const bool is_root = cpu->rule.kind == SKL_RULE_END;
  const bool is_plain =
      make_plain(&plain, 0, cpu->rule) && size >= plain.lowest * 8ULL && size <= LARGEST_KNOWN_FRAME && size % 8 == 0;
  if (!was_ordinary || !(is_plain || is_root)) cpu->irregular_depth = cpu->depth;
  __u64 index = cpu->depth - 1;
  SKL_OPAQUE(index);
  cpu->steps[index % SKL_MAX_FRAMES] = plain_step(sp, &plain);
  return 0;
}

/* Takes one step of any kind. Returns an skl_stack_end. */
__noinline int walk_one(struct cpu_state* cpu) {
  if (!cpu) return SKL_END_BAD_FRAME;
  const __u64 pc = skl_lookup_pc(&cpu->frame);
  struct skl_rule rule = {.kind = SKL_RULE_NO_INFO};
  if (settings.unwind == SKL_UNWIND_TABLES) {
    const int found = find_rule(cpu, pc);
    if (found != SKL_WALK_GOES_ON) return found;
    rule = cpu->rule;
  }

  __u64 depth = cpu->depth;
  SKL_OPAQUE(depth);
  if (depth >= SKL_MAX_FRAMES) return SKL_END_DEPTH_LIMIT;
  cpu->frames[depth] = pc;
  cpu->depth = depth + 1;
  if (settings.unwind == SKL_UNWIND_TABLES && skl_needs_more(rule)) {
    skl_is_undescribed(rule) ? correct_rule(cpu) : load_registers(&cpu->registers);
    rule = cpu->rule;
  }
  const int end = (int)skl_step(cpu, &cpu->frame, rule, skl_sees_registers(&cpu->frame, depth) ? &cpu->registers : 0);
  if (end != SKL_STEP_AGAIN) return end;
  --cpu->depth;
  return SKL_WALK_GOES_ON;
}

/* Takes at least one step, unless the stack ends. Returns an skl_stack_end. */
static __always_inline int walk_on(struct cpu_state* cpu) {
  if (settings.unwind != SKL_UNWIND_TABLES) return walk_one(cpu);
  if (cpu->candidate_sp <= cpu->frame.sp && reuse_callers(cpu)) return SKL_END_COMPLETE;
  if (walk_cached(cpu)) return SKL_WALK_GOES_ON;
  const __u64 sp = cpu->frame.sp;
  const int is_ordinary = !(cpu->frame.interrupted | cpu->frame.sp_is_lower_bound);
  const int end = walk_one(cpu);
  if (end != SKL_WALK_NEEDS_READER) note_step(cpu, sp, is_ordinary);
  return end;
}

/* Takes at least 32 steps, unless the stack ends. */
__noinline int walk_some(struct cpu_state* cpu) {
  if (!cpu) return SKL_END_BAD_FRAME;
#pragma nounroll
  for (int i = 0; i < 32; ++i) {
    const int end = walk_on(cpu);
    if (end != SKL_WALK_GOES_ON) return end;
  }
  return SKL_WALK_GOES_ON;
}

/* The sampled address is seldom in a cache, and its search waits for one line after another. Asking for the first now
 * lets that wait overlap with others. */
static __always_inline void fetch_table_index(struct cpu_state* cpu) {
  const __u64 block = (cpu->frame.pc - cpu->mapping.table_base) >> SKL_BLOCK_BITS;
  const __u32* index = block < cpu->mapping.blocks ? table_word(cpu->mapping.table + (__u32)block) : 0;
  if (index) FETCH(*index);
}

static __always_inline int walk_to_end(struct cpu_state* cpu) {
#pragma nounroll
  for (int i = 0; i < SKL_MAX_FRAMES / 32; ++i) {
    const int end = walk_some(cpu);
    if (end != SKL_WALK_GOES_ON) return end;
  }
  return SKL_END_DEPTH_LIMIT;
}

/* Walks from cpu->frame, with the mappings of cpu->process. */
static __always_inline int walk_by_tables(struct cpu_state* cpu) {
  cpu->window_bytes = 0;
  fetch_table_index(cpu);
  if (settings.script_frames && cpu->counters.script_epoch)
    set_vm_code(cpu, find_script_process(cpu) ? &cpu->script_process.vm_code : 0);
  begin_reuse(cpu);
  return walk_to_end(cpu);
}
