/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The variables of the program around a reader. */
#pragma once

#include <linux/types.h>

struct skl_reader_settings {
  __u32 context_count;
  __u32 checks; /* see script_check.h */
};

struct skl_check_counts {
  __u64 frames;      /* that were compared */
  __u64 differences; /* of those, and of the ends of passes */
  __u64 reads[2];    /* of the target's memory: by the usual walk, and by the plain one */
};
