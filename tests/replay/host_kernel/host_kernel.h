/* The kernel's side of a walk (window, rule cache and reuse), compiled for the host from the very same source. */
#pragma once

#include "abi/ring.h"
#include "abi/table.h"

#ifdef __cplusplus
extern "C" {
#endif

struct host_process {
  int memory; /* its /proc/PID/mem */
  const struct skl_mapping* mappings;
  __u32 mapping_count;
  const __u32* table_words;
  const struct skl_rule* rules;
};

/* Starts afresh, with empty caches. `process` must last. */
void host_kernel_start(const struct host_process* process);
/* What the kernel would send: the header, and its user frames after it. With `is_lost`, the ring had no room for it. */
const struct skl_sample* host_kernel_sample(const struct skl_registers* registers, int is_lost);

#ifdef __cplusplus
}
#endif
