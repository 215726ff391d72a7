/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Each CPU's caches of the rules that it has looked up. A key is an address plus the process's salt. */
#pragma once

#include "abi/table.h"
#include "kernel_types.h"

/* The rules of nearly all callers, in a form that needs no decoding and few checks. A key may be in either entry of a
 * pair: with one, two frames of most deep stacks would evict each other in every sample. */
#define PLAIN_CACHE_BITS 10
struct plain_rule {
  __u64 key;
  __u16 cfa_offset;
  __u8 kind;
  __u8 by_fp;
  __u8 ra, fp, bx; /* words below the CFA; 0 if not saved */
  __u8 lowest;     /* of those */
};

/* The other rules, and those of sampled addresses, which seldom recur and would crowd out the callers. */
#define OTHER_CACHE_ENTRIES 64
struct other_rule {
  __u64 key;
  struct skl_rule rule;
};

static __always_inline __u64 plain_index(__u64 key) {
  return (key ^ key >> PLAIN_CACHE_BITS) % (1 << PLAIN_CACHE_BITS);
}

static __always_inline const struct plain_rule* find_plain(const struct plain_rule* pair, __u64 key) {
  SKL_OPAQUE(pair);
  if (pair->key == key) return pair;
  ++pair;
  SKL_OPAQUE(pair);
  return pair->key == key ? pair : 0;
}

/* False if the rule is not plain. */
static __always_inline bool make_plain(struct plain_rule* entry, __u64 key, struct skl_rule rule) {
  if (rule.kind == SKL_RULE_NO_INFO && !SKL_FRAME_RECORD_FLOATS) {
    *entry = (struct plain_rule){key, 16, SKL_RULE_NO_INFO, .by_fp = 1, .ra = 1, .fp = 2, .lowest = 2};
    return true;
  }
  const __u64 ra = (__u64)-rule.ra_slot, fp = (__u64)-rule.fp_slot, bx = (__u64)-rule.bx_slot;
  const __u64 by_fp = (__u64)rule.kind - SKL_RULE_SP;
  if (by_fp > 1 || !ra || (ra | fp | bx) > 0xff || (__u64)rule.cfa_offset > 0xffff) return false;
  const __u64 lower = ra > fp ? ra : fp;
  *entry = (struct plain_rule){key,      (__u16)rule.cfa_offset,         rule.kind, (__u8)by_fp, (__u8)ra, (__u8)fp,
                               (__u8)bx, (__u8)(lower > bx ? lower : bx)};
  return true;
}

static __always_inline struct skl_rule rule_of(const struct plain_rule* entry) {
  return (struct skl_rule){entry->kind & 31U, -entry->bx, -entry->fp, -entry->ra, entry->cfa_offset};
}
