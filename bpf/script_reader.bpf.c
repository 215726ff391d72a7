/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The program around a reader. It is compiled once for each file in runtimes/, whose name is INTERPRETER. */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "abi/script_reader.h"
#include "map_types.h"

#define TEXT(words) #words
/* clang-format off */
#define HEADER(name) TEXT(runtimes/name.h) /* NOLINT(bugprone-macro-parentheses): a path */
/* clang-format on */
#define JOIN(name, suffix) name##suffix
#define FUNCTION(name, suffix) JOIN(name, suffix)
#include HEADER(INTERPRETER)

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct skl_reader_settings settings;
struct skl_check_counts check_counts;

/* The keys of the code that has been sent. One that another has displaced is sent again. */
#define SENT_KEYS 65536
MAP(sent_keys, BPF_MAP_TYPE_ARRAY, 8, SENT_KEYS);
#ifndef SKL_MEMOS
#define SKL_MEMOS 1
#endif
MAP(memos, BPF_MAP_TYPE_ARRAY, sizeof(struct skl_memo), SKL_MEMOS);
MAP(layouts, BPF_MAP_TYPE_ARRAY, sizeof(struct skl_script_layout), SKL_MAX_SCRIPT_LAYOUTS);
MAP(readers, BPF_MAP_TYPE_ARRAY, sizeof(struct skl_script_reader), 1); /* one for each exchange */

/* This and the ring are the sampling programs'. */
MAP(script_exchange, BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(struct skl_script_exchange), 1);

SKL_INLINE __u64* sent_key(__u64 key) { return element(&sent_keys, (__u32)(key >> 32) % SENT_KEYS); }

SKL_INLINE bool skl_read(struct skl_script_reader* reader, void* to, __u64 bytes, __u64 address) {
  if (settings.checks) __sync_fetch_and_add(&check_counts.reads[reader->is_plain & 1], 1);
  if (!bpf_probe_read_user(to, (__u32)bytes, (const void*)address)) return true;
  reader->unreadable = address;
  return false;
}

SKL_INLINE bool skl_remembers(const struct skl_script_reader* reader) { return !settings.checks || !reader->is_plain; }

SKL_INLINE bool skl_was_sent(struct skl_script_reader* reader, __u64 key) {
  (void)reader;
  const __u64* sent = sent_key(key);
  return sent && *sent == key;
}

SKL_INLINE bool skl_send(struct skl_script_reader* reader, __u64 bytes) {
  __u64* sent = sent_key(reader->key);
  if (!sent || bpf_ringbuf_output(&ring, &reader->code, bytes, BPF_RB_NO_WAKEUP)) return false;
  *sent = reader->key;
  return true;
}

__attribute__((unused)) SKL_INLINE struct skl_memo* skl_memo_at(struct skl_script_reader* reader, __u32 index) {
  return skl_remembers(reader) ? element(&memos, index) : 0;
}

SKL_GLOBAL int take_step(struct skl_script_reader* reader, struct skl_script_stack* stack) {
  if (!reader || !stack) return SKL_SCRIPT_BAD_FRAME;
  return skl_take_step(reader, stack, FUNCTION(INTERPRETER, _step)(reader));
}

#define STEPS_AT_ONCE 32
SKL_GLOBAL int take_steps(struct skl_script_reader* reader, struct skl_script_stack* stack) {
  int end = SKL_SCRIPT_GOES_ON;
#pragma nounroll
  for (int i = 0; i < STEPS_AT_ONCE && end == SKL_SCRIPT_GOES_ON; ++i) end = take_step(reader, stack);
  return end;
}

SKL_INLINE int run_pass(struct skl_script_reader* reader, const struct skl_script_exchange* exchange,
                        struct skl_script_stack* stack) {
  if (settings.checks) reader->is_checked = 1;
  if (!exchange->pass) {
    if (reader->task.salt != exchange->task.salt || reader->task.process.layout != exchange->task.process.layout) {
      const struct skl_script_layout* layout = element(&layouts, exchange->task.process.layout);
      if (layout) reader->layout = *layout;
    }
    reader->task = exchange->task;
    reader->time = exchange->stack.record.time;
    skl_start_walk(reader);
  }
  reader->native = exchange->native;
  reader->is_sampled_frame = exchange->is_sampled_frame;
  if (exchange->is_sampled_frame) reader->registers = exchange->registers;

  int end = FUNCTION(INTERPRETER, _begin)(reader);
#pragma nounroll
  for (int i = 0; i < SKL_MAX_SCRIPT_STEPS / STEPS_AT_ONCE && end == SKL_SCRIPT_GOES_ON; ++i)
    end = take_steps(reader, stack);
  skl_end_walk(reader, stack, end);
  return end;
}

#include "script_check.h"

SKL_INLINE int read_stack(void) {
  struct skl_script_exchange* exchange = element(&script_exchange, 0);
  const __u32 context = exchange ? exchange->chosen : 0;
  if (context) exchange = element(&script_exchange, context);
  if (!exchange || exchange->waiting_tid != (__u32)bpf_get_current_pid_tgid()) return 0;
  exchange->waiting_tid = 0;
  const __u32 number = bpf_get_smp_processor_id() * settings.context_count + context;
  struct skl_script_reader* reader = element(&readers, number);
  if (!reader) return 0;
  if (settings.checks) run_plain_pass(exchange, number);
  const int end = run_pass(reader, exchange, &exchange->stack);
  if (settings.checks) check_pass(reader, exchange, number);
  exchange->native = reader->native;
  exchange->stack.absent = 0;
  if (end == SKL_SCRIPT_UNREADABLE && reader->reported != (reader->unreadable ^ reader->task.salt)) {
    exchange->stack.absent = reader->unreadable;
    reader->reported = reader->unreadable ^ reader->task.salt;
  }
  exchange->hash = skl_mix(reader->stack_hash, (__u64)end * 2 + reader->waits_for_lock) | 1;
  return 0;
}

/* A tail call reaches only a program of its caller's type. */
#define READ_IN(type) \
  SEC(#type) int read_in_##type(void* context __attribute__((unused))) { return read_stack(); }

READ_IN(perf_event)
READ_IN(raw_tp)
READ_IN(tracepoint)
READ_IN(kprobe)
