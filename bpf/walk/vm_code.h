/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Where the native walk must stop, so that a virtual machine's reader can go on from there. */
#pragma once

#include "abi/scripts.h"
#include "state.h"

MAP(script_processes, BPF_MAP_TYPE_HASH, sizeof(struct skl_script_process), SKL_MAX_SCRIPT_PROCESSES);

/* The salt's top bit keeps rules that were cached for this code, by walks that did not stop at it, from those that do.
 */
static __always_inline void set_vm_code(struct cpu_state* cpu, const struct skl_vm_code* code) {
  cpu->vm_code = code ? *code : (struct skl_vm_code){};
  cpu->salt = cpu->salt << 1 >> 1 | (__u64)skl_is_vm(&cpu->vm_code) << 63;
}

/* Leaves the sampled process's entry in cpu->script_process, if it has one. */
__noinline int find_script_process(struct cpu_state* cpu) {
  if (!cpu) return 0;
  const __u64 edits = *(volatile __u64*)&cpu->counters.process_edits;
  if (cpu->script_pid != cpu->sample.pid || cpu->script_edits != edits) {
    const struct skl_script_process* process = element(&script_processes, cpu->sample.pid);
    if (process) cpu->script_process = *process;
    cpu->has_script_process = process != 0;
    cpu->script_pid = cpu->sample.pid;
    cpu->script_edits = edits;
  }
  return (int)cpu->has_script_process;
}

static __always_inline bool is_in_vm_range(const struct cpu_state* cpu, __u64 pc) {
  return settings.script_frames && pc - cpu->vm_code.start < cpu->vm_code.bytes;
}

static __always_inline bool is_vm_rule(const struct cpu_state* cpu, const struct skl_rule* rule) {
  return settings.script_frames && cpu->vm_code.also_undescribed && rule->kind == SKL_RULE_NO_INFO;
}
