/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* For tests: making each pass also with a reader that remembers nothing, while the thread still stands where it was. */
#pragma once

struct plain_walk {
  struct skl_script_reader reader;
  struct skl_script_stack stack;
};
MAP(plain_walks, BPF_MAP_TYPE_ARRAY, sizeof(struct plain_walk), 1); /* one for each exchange */

/* While a collector moves a function, only a reader that remembers it may be able to name it. */
SKL_GLOBAL int check_frame(const struct skl_script_stack* usual, const struct skl_script_stack* plain, __u64 index) {
  if (!usual || !plain || index >= SKL_MAX_SCRIPT_FRAMES || index >= usual->count || index >= plain->count) return 0;
  const struct skl_script_frame *found = &usual->frames[index], *right = &plain->frames[index];
  if (right->is_native && right->position && !found->is_native) return 1;
  __sync_fetch_and_add(&check_counts.frames, 1);
  if (found->code != right->code || found->position != right->position || found->is_entry != right->is_entry)
    __sync_fetch_and_add(&check_counts.differences, 1);
  return 1;
}

/* It goes first, so the reads that send new code are its own. */
SKL_INLINE void run_plain_pass(const struct skl_script_exchange* exchange, __u32 number) {
  struct plain_walk* plain = element(&plain_walks, number);
  if (!plain) return;
  plain->reader.is_plain = 1;
  plain->reader.count = exchange->frames_before_pass;
  run_pass(&plain->reader, exchange, &plain->stack);
}

SKL_INLINE void check_pass(const struct skl_script_reader* usual, const struct skl_script_exchange* exchange,
                           __u32 number) {
  const struct plain_walk* plain = element(&plain_walks, number);
  if (!plain) return;
  if (plain->stack.end == SKL_SCRIPT_COMPLETE &&
      (plain->stack.count != exchange->stack.count || plain->reader.native.sp != usual->native.sp))
    __sync_fetch_and_add(&check_counts.differences, 1);
#pragma nounroll
  for (__u64 i = 0; i < SKL_MAX_SCRIPT_FRAMES; ++i)
    if (!check_frame(&exchange->stack, &plain->stack, exchange->frames_before_pass + i)) break;
}
