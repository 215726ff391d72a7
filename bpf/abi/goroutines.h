/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the collector and the programs that tell goroutines apart share. */
#pragma once

#include "abi/ring.h"

/* The start of the runtime's struct g, which its linker and cgo know too. */
struct skl_g {
  __u64 stack_bottom, stack_top;
  __u64 unused[4];
  __u64 m;
  __u64 saved_sp, saved_pc, self;
};

/* The offsets that differ between releases. */
struct skl_go_layout {
  __u16 g_id;
  __u16 g_labels;
  __u16 m_current;
  __u16 labels_are_map; /* as up to Go 1.23 */
};

#define SKL_GO_LABELS 8
struct skl_go_label {
  char key[64]; /* each ends in a NUL */
  char value[128];
};

/* Whose the thread's sample of the same time is. The record ends with the last label in use. */
struct skl_goroutine {
  struct skl_record record;
  __u64 id; /* 0 while the scheduler runs */
  __u32 pid;
  __u32 tid;
  struct skl_go_label labels[SKL_GO_LABELS];
};
