/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#pragma once

#include "abi/ring.h"

#define SKL_MAX_COMMAND_BYTES 16384

/* An exec, which its arguments follow, each ending in a NUL; or the end of a process's last thread. */
struct skl_process_event {
  struct skl_record record;
  __u32 pid;
  __u32 tid;
  __s32 wait_status;   /* as wait(2) gives it; -1 for an exec */
  __u32 command_bytes; /* that follow */
  __u64 cgroup;        /* its id, in version 2 */
};

#define SKL_MAX_TARGET_CGROUPS 128

/* Both sides remember the last path that was sent for each `id % SKL_SENT_CGROUPS`. */
#define SKL_SENT_CGROUPS 256
struct skl_cgroup_path {
  struct skl_record record;
  __u64 id;
  __s64 bytes;      /* of `names`; -1 if they did not fit */
  char names[1024]; /* the innermost first, each ending in a NUL */
};
