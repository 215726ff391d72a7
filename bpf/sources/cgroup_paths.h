/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The paths of cgroups. A short-lived service's may be gone by the time that the collector hears of its process. */
#pragma once

#include "abi/process_lives.h"
#include "sample.h"

__u64 own_cgroup_root; /* of our cgroup namespace, from which /proc counts paths too */
__u64 sent_cgroups[SKL_SENT_CGROUPS];

/* The id of the present task's cgroup, whose path is then in the ring, unless that is full. */
__noinline __u64 send_cgroup_path(void) {
  enum { MOST_LEVELS = 12, NAME_BYTES = 256 };
  struct task_struct* task = bpf_get_current_task_btf();
  if (!bpf_core_field_exists(task->cgroups)) return 0;
  struct cgroup* cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
  const __u64 id = BPF_CORE_READ(cgroup, kn, id);
  __u64* sent = &sent_cgroups[id % SKL_SENT_CGROUPS];
  if (*sent == id) return id;
  struct skl_cgroup_path* path = bpf_ringbuf_reserve(&ring, sizeof *path, 0);
  if (!path) return id;
  path->record = (struct skl_record){.time = bpf_ktime_get_ns(), .kind = SKL_RECORD_CGROUP_PATH};
  path->id = id;
  path->bytes = -1;
  __u64 bytes = 0;
  for (int level = 0; level < MOST_LEVELS; ++level) {
    struct cgroup* parent = (struct cgroup*)BPF_CORE_READ(cgroup, self.parent);
    if (!parent || (__u64)cgroup == own_cgroup_root) {
      path->bytes = (__s64)bytes;
      break;
    }
    const char* name = BPF_CORE_READ(cgroup, kn, name);
    SKL_OPAQUE(bytes);
    if (bytes > sizeof path->names - NAME_BYTES) break;
    const long length = bpf_probe_read_kernel_str(path->names + bytes, NAME_BYTES, name);
    if (length <= 0) break;
    bytes += (__u64)length;
    cgroup = parent;
  }
  bpf_ringbuf_submit(path, BPF_RB_NO_WAKEUP);
  *sent = id;
  return id;
}
