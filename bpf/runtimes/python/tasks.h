/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The frames of asyncio's suspended tasks, and of the tasks that await them. Python keeps those links from 3.14. */
#pragma once

#include "runtimes/python/layout.h"

/* In the place of a process's addresses. All 0 until it has loaded the module, which publishes them. */
SKL_LAYOUT python_task_layout {
  __u16 task_bytes, task_name, task_awaited_by, task_is_task, task_awaited_by_is_set, task_coroutine, task_node;
  __u16 thread_running_task, thread_tasks;
};

#define PYTHON_MOST_COROUTINES 256 /* of one task */

/* In the place of reader->cache. A coroutine points to the one that it awaits, so a task's frames are found from the
 * outermost, and given afterwards. */
SKL_LAYOUT python_chain {
  __u64 running_task;
  __u64 running_root; /* its outermost frame, after which those of its awaiters come */
  __u64 task;         /* whose frames are being found or given; 0 if none is */
  __u64 awaited;      /* the next object that may be a coroutine of it */
  __u64 wrappers;     /* passed since its last coroutine */
  __u64 depth;
  __u64 frames[PYTHON_MOST_COROUTINES];
};

SKL_INLINE const struct python_task_layout* python_task_layout_of(const struct skl_script_reader* reader) {
  return (const struct python_task_layout*)reader->task.process.addresses;
}

SKL_INLINE struct python_chain* python_chain_of(struct skl_script_reader* reader) {
  return (struct python_chain*)reader->cache;
}

SKL_INLINE void python_enter_task(struct skl_script_reader* reader, __u64 task, __u64 coroutine) {
  struct python_chain* chain = python_chain_of(reader);
  chain->task = task;
  chain->awaited = coroutine;
  chain->wrappers = chain->depth = 0;
}

/* `thread` is the state of the running one, or 0. */
SKL_INLINE void python_find_running_task(struct skl_script_reader* reader, __u64 thread) {
  const struct python_task_layout* tasks = python_task_layout_of(reader);
  const __u64 frame_at = python_layout_of(reader)->generator_frame;
  struct python_chain* chain = python_chain_of(reader);
  chain->task = chain->running_root = 0;
  if (!tasks->task_bytes || !frame_at || !thread) return;
  chain->running_task = skl_read_pointer(reader, thread + tasks->thread_running_task);
  if (chain->running_task)
    chain->running_root = skl_read_pointer(reader, chain->running_task + tasks->task_coroutine) + frame_at;
}

/* Looks at chain->awaited, and moves it inwards. What is awaited may be any object, so what cannot be read is the end.
 * Generators and coroutines of all kinds have one size. The iterators that wrap one are small, and begin with it. */
SKL_GLOBAL int python_descend(struct skl_script_reader* reader) {
  enum { MOST_WRAPPERS = 2, LARGEST_WRAPPER = 24 };
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct python_layout* layout = python_layout_of(reader);
  struct python_chain* chain = python_chain_of(reader);
  const __u64 object = chain->awaited, type = skl_read_pointer(reader, object + layout->object_type);
  chain->awaited = 0;
  if (reader->own[PYTHON_COROUTINE_TYPE] != (type ^ reader->task.salt)) {
    const __u64 bytes = skl_read_pointer(reader, type + layout->type_size);
    if (bytes - layout->object_size - 1 < LARGEST_WRAPPER && chain->wrappers++ < MOST_WRAPPERS)
      chain->awaited = skl_read_pointer(reader, object + layout->object_size);
    if (bytes != layout->generator_bytes || skl_read_pointer(reader, type + layout->type_item_size) != 8)
      return SKL_SCRIPT_GOES_ON;
    reader->own[PYTHON_COROUTINE_TYPE] = type ^ reader->task.salt;
  }
  if (!skl_read_object(reader, object, layout->generator_bytes)) return SKL_SCRIPT_UNREADABLE;
  const __s8 state = (__s8)skl_object_field(reader, layout->generator_state);
  if (state >= layout->generator_executing) return SKL_SCRIPT_GOES_ON;
  __u64 depth = chain->depth;
  SKL_OPAQUE(depth);
  if (depth >= PYTHON_MOST_COROUTINES) return SKL_SCRIPT_DEPTH_LIMIT;
  chain->frames[depth] = object + layout->generator_frame;
  chain->depth = depth + 1;
  chain->wrappers = 0;
  const __u64 top = skl_object_field(reader, (__u64)layout->generator_frame + layout->frame_stack_top);
  if (state >= layout->generator_delegating)
    chain->awaited = skl_read_pointer(reader, top - 8ULL * layout->generator_awaited) & ~(__u64)PYTHON_POINTER_TAGS;
  return SKL_SCRIPT_GOES_ON;
}

/* Moves to what awaits chain->task: another task, or a future such as that of `gather`. Of several, it takes any. */
SKL_GLOBAL int python_ascend(struct skl_script_reader* reader) {
  enum { ENTRY_BYTES = 16, MOST_ENTRIES = SKL_OBJECT_BYTES / ENTRY_BYTES };
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct python_layout* layout = python_layout_of(reader);
  const struct python_task_layout* tasks = python_task_layout_of(reader);
  if (!skl_read_object(reader, python_chain_of(reader)->task, tasks->task_awaited_by_is_set + 1ULL))
    return SKL_SCRIPT_UNREADABLE;
  __u64 awaiter = skl_object_field(reader, tasks->task_awaited_by);
  if (awaiter && (__u8)skl_object_field(reader, tasks->task_awaited_by_is_set)) {
    const __u64 mask = skl_read_pointer(reader, awaiter + layout->set_mask) % MOST_ENTRIES;
    if (!skl_read_object(reader, skl_read_pointer(reader, awaiter + layout->set_table), (mask + 1) * ENTRY_BYTES))
      return SKL_SCRIPT_UNREADABLE;
    awaiter = 0;
    /* An entry that has been removed has the hash -1. */
    SKL_NO_UNROLL
    for (__u64 i = 0; i < MOST_ENTRIES && i <= mask && !awaiter; ++i)
      if (~reader->object[2 * i + 1]) awaiter = reader->object[2 * i];
  }
  const bool is_task = awaiter && (__u8)skl_read_pointer(reader, awaiter + tasks->task_is_task);
  python_enter_task(reader, awaiter, is_task ? skl_read_pointer(reader, awaiter + tasks->task_coroutine) : 0);
  return SKL_SCRIPT_GOES_ON;
}

/* The next frame of chain->task, or 0 if a step of one of those two is needed first. */
SKL_INLINE __u64 python_take_suspended_frame(struct python_chain* chain) {
  return !chain->awaited && chain->depth ? chain->frames[--chain->depth % PYTHON_MOST_COROUTINES] : 0;
}
