/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The few kernel fields that we read. libbpf finds their offsets in the running kernel's BTF. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "abi/inline.h"
#include "abi/registers.h"

#define RELOCATED __attribute__((preserve_access_index))

/* BPF has no prefetch, but loads whose values nothing waits for overlap. */
#define FETCH(lvalue) ((void)*(const volatile __u32*)&(lvalue))

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_USER_WORKER 0x4000
#define PF_KTHREAD 0x200000
#define TASK_DEAD 0x80

struct upid {
  int nr;
  void* ns;
};

struct pid {
  unsigned int level;
  struct upid numbers[];
} RELOCATED;

struct mm_struct {
  unsigned long end_code;
  unsigned long start_stack;
  unsigned long arg_start;
  unsigned long arg_end;
} RELOCATED;

#if SKL_ARM64
struct thread_struct {
  struct {
    unsigned long tp_value;
  } RELOCATED uw;
} RELOCATED;
#define THREAD_POINTER(task) ((task)->thread.uw.tp_value)

/* The start of struct pt_regs, which is part of the kernel's ABI. */
struct saved_registers {
  __u64 regs[32];
  __u64 pc;
  __u64 pstate;
};
/* What follows them in struct pt_regs, but not in the context of a perf event. */
struct saved_call {
  __u64 orig_x0;
  __s32 syscallno;
};
#define CALL_NUMBER(saved) (((const struct saved_call*)((saved) + 1))->syscallno)
#define CALL_ARGUMENT(saved) (((const struct saved_call*)((saved) + 1))->orig_x0)
#define GO_REGISTER(saved) ((saved)->regs[28])
#define IS_32_BIT(saved) ((saved)->pstate & 0x10)
#define FIRST_ARGUMENT(saved) ((saved)->regs[0])
#define SECOND_ARGUMENT(saved) ((saved)->regs[1])
#define THIRD_ARGUMENT(saved) ((saved)->regs[2])
#define FOURTH_ARGUMENT(saved) ((saved)->regs[3])
#define SECOND_GO_ARGUMENT SECOND_ARGUMENT
#define THIRD_GO_ARGUMENT THIRD_ARGUMENT
#define RESULT FIRST_ARGUMENT
#define STACK_POINTER(saved) ((saved)->regs[SKL_REGISTER_SP])
#else
struct thread_struct {
  unsigned long fsbase;
} RELOCATED;
#define THREAD_POINTER(task) ((task)->thread.fsbase)

struct saved_registers {
  __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, pc;
  __u16 cs;
  __u64 flags, sp;
};
#define CALL_NUMBER(saved) ((saved)->orig_ax)
#define CALL_ARGUMENT(saved) ((saved)->di)
#define GO_REGISTER(saved) ((saved)->r14)
#define IS_32_BIT(saved) ((saved)->cs == 0x23)
#define FIRST_ARGUMENT(saved) ((saved)->di)
#define SECOND_ARGUMENT(saved) ((saved)->si)
#define THIRD_ARGUMENT(saved) ((saved)->dx)
#define FOURTH_ARGUMENT(saved) ((saved)->cx)
#define SECOND_GO_ARGUMENT(saved) ((saved)->bx)
#define THIRD_GO_ARGUMENT(saved) ((saved)->cx)
#define RESULT(saved) ((saved)->ax)
#define STACK_POINTER(saved) ((saved)->sp)
#endif

struct signal_struct {
  struct {
    int counter;
  } RELOCATED live;
} RELOCATED;

struct cfs_rq {
  int throttle_count;
} RELOCATED;

struct sched_entity {
  __u64 sum_exec_runtime;
  struct cfs_rq* cfs_rq;
} RELOCATED;

struct hrtimer {
  void* function;
} RELOCATED;

struct kernfs_node {
  const char* name;
  __u64 id;
} RELOCATED;

struct cgroup_subsys_state {
  struct cgroup_subsys_state* parent;
} RELOCATED;

struct cgroup {
  struct cgroup_subsys_state self; /* at its start */
  struct kernfs_node* kn;
} RELOCATED;

struct css_set {
  struct cgroup* dfl_cgrp;
} RELOCATED;

struct cgroup_namespace {
  struct css_set* root_cset;
} RELOCATED;

struct nsproxy {
  struct cgroup_namespace* cgroup_ns;
} RELOCATED;

struct task_struct {
  unsigned int __state;
  unsigned int flags;
  struct sched_entity se;
  int on_cpu; /* a byte on later kernels */
  int wake_cpu;
  struct mm_struct* mm;
  int exit_code;
  struct files_struct* files;
  struct signal_struct* signal;
  int pid;
  int tgid;
  struct task_struct* real_parent;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  unsigned long nvcsw;
  unsigned long nivcsw;
  __u64 start_time;
  unsigned long sas_ss_sp;
  unsigned long sas_ss_size;
  __u64 self_exec_id;
  struct css_set* cgroups;
  struct nsproxy* nsproxy;
  struct thread_struct thread;
} RELOCATED;

/* The context of a task iterator, which is part of the kernel's ABI. */
struct task_iterator {
  struct {
    void* output;
  } * meta;
  struct task_struct* task;
};
