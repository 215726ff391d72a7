/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finding the running thread's copy of an interpreter's thread-local variables, whatever else is loaded. */
#pragma once

#include "abi/registers.h"
#include "abi/script_reader.h"

#define SKL_MOST_THREAD_LOCALS 64 /* words */

/* The dynamic linker writes where they are into a slot of the file's global offset table: as their distance from the
 * thread pointer, or as the number of an entry in the thread's table of modules. */
struct skl_thread_locals {
  __u64 slot;        /* its address in the file, or 0 in an executable, where the distance is fixed */
  __s32 distance;    /* is added */
  __u16 words;       /* of all the variables */
  __u16 entry_bytes; /* in that table, or 0 if the slot has a distance */
};

SKL_INLINE __u64 skl_first_thread_local(struct skl_script_reader* reader, const struct skl_thread_locals* locals) {
  const __u64 thread = reader->task.thread_pointer;
  const __u64 value = locals->slot ? skl_read_pointer(reader, reader->task.process.bias + locals->slot) : 0;
  if (!locals->entry_bytes) return thread + value + (__u64)(__s64)locals->distance;
  return skl_read_pointer(reader, skl_read_pointer(reader, thread + (SKL_ARM64 ? 0 : 8)) + value * locals->entry_bytes);
}

/* A stripped file does not say which variable is which, so `is_wanted` tries each. Returns an skl_script_end. */
SKL_INLINE int skl_find_thread_local(struct skl_script_reader* reader, const struct skl_thread_locals* locals,
                                     int (*is_wanted)(struct skl_script_reader*, __u64 variable)) {
  enum { PAUSE_NS = 200000 };
  struct skl_script_thread* thread = skl_remembered_thread(reader);
  if (thread->found && is_wanted(reader, thread->found)) return SKL_SCRIPT_GOES_ON;
  if (reader->time < thread->next_search) return SKL_SCRIPT_NO_THREAD;
  thread->found = skl_first_thread_local(reader, locals);
  SKL_NO_UNROLL
  for (int i = 0; i < SKL_MOST_THREAD_LOCALS && i < locals->words; ++i, thread->found += 8)
    if (is_wanted(reader, thread->found)) return SKL_SCRIPT_GOES_ON;
  thread->found = 0;
  thread->next_search = reader->time + PAUSE_NS;
  return SKL_SCRIPT_NO_THREAD;
}
