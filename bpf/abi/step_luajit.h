/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finding the frame that LuaJIT's interpreter made, from a trace that runs on it. Part of step.h.
 *
 * A trace keeps no frame pointer, and lowers the stack pointer by an amount of its own. The interpreter's frame is
 * known by its contents, and proved by the lua_State that it names, which lists its live frames. A copy of the stack
 * does not hold that, so there the walk must bear the choice out. The layouts are those of x86-64 with 64-bit
 * references, the default since 2019. */
#pragma once

#define SKL_LUAJIT_FRAME_BYTES 80
/* 1 KiB of spill slots, and the registers that an exit saves, in steps of 16 bytes. */
#define SKL_LUAJIT_MOST_CANDIDATES 84

SKL_INLINE bool skl_is_user_pointer(__u64 word, __u64 alignment) {
  return word - 4096 < 1ULL << 47 && word % alignment == 0;
}

SKL_INLINE bool skl_is_luajit_frame(struct skl_memory* memory, __u64 address) {
  enum { RESULTS = 8, STATE = 16, PREVIOUS = 32, RETURN_ADDRESS = 72, FRAME_IN_STATE = 80 };
  enum { FLAGS = 3, MOST_INNER_FRAMES = 3 };
  __u64 results, state, previous, return_address;
  if (!skl_read_word(memory, address + RESULTS, &results) || !skl_read_word(memory, address + STATE, &state) ||
      !skl_read_word(memory, address + PREVIOUS, &previous) ||
      !skl_read_word(memory, address + RETURN_ADDRESS, &return_address))
    return false;
  if (!skl_is_user_pointer(state, 8) || !skl_is_user_pointer(return_address, 1) ||
      (__u32)results + (1U << 20) > 2U << 20 || (previous && previous - address - SKL_LUAJIT_FRAME_BYTES > 8 << 20))
    return false;
#ifdef SKL_READS_COPY
  return true;
#else
  __u64 live;
  if (!skl_read_word(memory, state + FRAME_IN_STATE, &live)) return false;
  /* An exit from a trace enters the interpreter again, to catch errors and to run finalizers. */
  for (int i = 0; i < MOST_INNER_FRAMES && live < address; ++i)
    if (!skl_read_word(memory, (live & ~(__u64)FLAGS) + PREVIOUS, &live)) return false;
  return (live & ~(__u64)FLAGS) == address;
#endif
}

SKL_INLINE enum skl_stack_end skl_search_on(struct skl_frame* frame) {
  frame->sp += 16;
  return ++frame->sp_is_lower_bound < SKL_LUAJIT_MOST_CANDIDATES ? SKL_STEP_AGAIN : SKL_END_NO_UNWIND_INFO;
}
