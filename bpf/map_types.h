/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Declaring maps. A count of 1 may be one that the collector sets before it loads the programs. */
#pragma once

#define FLAGGED_MAP(name, kind, flags, key_bytes, value_bytes, count) \
  struct {                                                            \
    __uint(type, kind);                                               \
    __uint(map_flags, flags);                                         \
    __uint(key_size, key_bytes);                                      \
    __uint(value_size, value_bytes);                                  \
    __uint(max_entries, count);                                       \
  } name SEC(".maps") /* NOLINT(bugprone-macro-parentheses): a declarator */

#define MAP(name, kind, value_bytes, count) FLAGGED_MAP(name, kind, 0, 4, value_bytes, count)
/* The collector maps it into its own memory. */
#define SHARED_ARRAY(name, value_bytes, count) \
  FLAGGED_MAP(name, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, 4, value_bytes, count)

FLAGGED_MAP(ring, BPF_MAP_TYPE_RINGBUF, 0, 0, 0, 1);

static __always_inline void* element(void* array, __u32 index) { return bpf_map_lookup_elem(array, &index); }
