/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which goroutine a thread runs, and with which pprof labels. */
#pragma once

#include "abi/goroutines.h"
#include "walk/user_registers.h"

const volatile bool follows_goroutines;

FLAGGED_MAP(go_processes, BPF_MAP_TYPE_HASH, BPF_F_NO_PREALLOC, 4, sizeof(struct skl_go_layout), SKL_MAX_PROCESSES);
MAP(goroutine_notes, BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(struct skl_goroutine), 1);

struct go_string {
  __u64 bytes, length;
};

static __always_inline __u64 user_word(__u64 address) {
  __u64 word;
  bpf_probe_read_user(&word, sizeof word, (void*)address);
  return word;
}

static __always_inline const struct skl_go_layout* go_layout_of(__u32 pid) {
  return follows_goroutines && settings.unwind != SKL_UNWIND_BY_KERNEL ? bpf_map_lookup_elem(&go_processes, &pid) : 0;
}

/* Returns the id of the goroutine, or 0, and leaves its g in `address`. Go keeps a g in a register, but C code does
 * not. On the thread's own stack it is that of the thread, whose id is 0. */
static __always_inline __u64 find_goroutine(const struct skl_go_layout* layout, __u64* address) {
  *address = GO_REGISTER(user_registers(bpf_get_current_task_btf()));
  struct skl_g g;
  bpf_probe_read_user(&g, sizeof g, (void*)*address);
  if (!g.m) return 0;
  const __u64 id = g.self == *address ? user_word(*address + layout->g_id) : 0;
  if (id) return id;
  *address = user_word(g.m + layout->m_current);
  const bool is_g = *address && user_word(*address + __builtin_offsetof(struct skl_g, self)) == *address;
  return is_g ? user_word(*address + layout->g_id) : 0;
}

static __always_inline __u64 current_goroutine(__u32 pid) {
  const struct skl_go_layout* layout = go_layout_of(pid);
  __u64 g;
  return layout ? find_goroutine(layout, &g) : 0;
}

static __always_inline void read_go_string(char* to, __u64 room, __u64 address) {
  struct go_string string;
  bpf_probe_read_user(&string, sizeof string, (void*)address);
  __u64 length = string.length < room ? string.length : room - 1;
  SKL_OPAQUE(length);
  length &= room - 1;
  bpf_probe_read_user(to, (__u32)length, (void*)string.bytes);
  to[length] = 0;
}

/* They are read now, because a request's labels are garbage as soon as it ends. Returns how many places it filled. */
static __always_inline __u64 read_go_labels(struct skl_goroutine* note, __u64 set, bool is_map) {
  enum { MAP_BUCKETS = 16, BUCKET_KEYS = 8, FIRST_HASH_IN_USE = 5, STRING = sizeof(struct go_string) };
  const __u64 items = is_map ? user_word(user_word(set) + MAP_BUCKETS) : user_word(set);
  const __u64 in_use = user_word(is_map ? items : set + 8); /* a byte of each key's hash, or the slice's length */
  __u64 count = 0;
  for (; count < SKL_GO_LABELS; ++count) {
    if (is_map ? (__u8)(in_use >> 8 * count) < FIRST_HASH_IN_USE : count >= in_use) break;
    const __u64 key = is_map ? items + BUCKET_KEYS + count * STRING : items + count * 2 * STRING;
    struct skl_go_label* label = &note->labels[count];
    read_go_string(label->key, sizeof label->key, key);
    read_go_string(label->value, sizeof label->value, key + (is_map ? SKL_GO_LABELS * STRING : STRING));
  }
  return count;
}

/* For a sample of the running thread, with interrupts off. */
__noinline int note_goroutine(const struct skl_sample* sample) {
  const struct skl_go_layout* layout = sample ? go_layout_of(sample->pid) : 0;
  struct skl_goroutine* note = layout ? element(&goroutine_notes, 0) : 0;
  if (!note) return 0;
  note->record = (struct skl_record){.time = sample->record.time, .kind = SKL_RECORD_GOROUTINE};
  note->pid = sample->pid;
  note->tid = sample->tid;
  __u64 g;
  note->id = find_goroutine(layout, &g);
  const __u64 set = note->id ? user_word(g + layout->g_labels) : 0;
  const __u64 count = set ? read_go_labels(note, set, layout->labels_are_map) : 0;
  bpf_ringbuf_output(&ring, note, __builtin_offsetof(struct skl_goroutine, labels) + count * sizeof *note->labels,
                     BPF_RB_NO_WAKEUP);
  return 0;
}
