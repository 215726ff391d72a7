/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A stack that a CPU has sampled before, with all that is needed to prove that part of it still stands. */
#pragma once

#include "abi/ring.h"
#include "walk/rule_cache.h"

/* Half of a stack pointer is enough while no reusable frame is larger. */
#define LARGEST_KNOWN_FRAME (1 << 20)

/* How a frame was left for its caller, if that was by a plain rule. */
struct known_step {
  __u32 sp;        /* the low half of the frame's own */
  __u8 ra, fp;     /* as in plain_rule */
  __u16 fp_to_cfa; /* 0 if the CFA followed from sp */
};

struct known_frame {
  __u64 pc;
  struct known_step step;
};

/* The collector keeps a copy of its frames, so a sample need not send those that it shares. */
struct known_stack {
  __u64 salt; /* of the rules that it was walked with */
  __u64 root_sp;
  __u64 reusable;   /* frames, from the root, whose steps are all plain */
  __u64 without_fp; /* frames, from the root, whose steps use no frame pointer; or more than there are */
  struct known_frame frames[SKL_MAX_FRAMES]; /* root first */
};

static __always_inline struct known_step plain_step(__u64 sp, const struct plain_rule* rule) {
  return (struct known_step){(__u32)sp, rule->ra, rule->fp, (__u16)(rule->cfa_offset * rule->by_fp)};
}
