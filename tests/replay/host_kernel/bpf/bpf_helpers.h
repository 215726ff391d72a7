/* What the walk needs of libbpf's header and of the kernel, for compiling it as an ordinary program. */
#pragma once

#include <linux/types.h>

#define SEC(name)
#define __uint(name, value) int(*name)[value]     /* NOLINT(bugprone-macro-parentheses): declarators */
#define __type(name, type) __typeof__(type)* name /* NOLINT(bugprone-macro-parentheses) */
#define __noinline __attribute__((noinline))
#undef __always_inline
#define __always_inline inline __attribute__((always_inline))

struct task_struct;
void* bpf_map_lookup_elem(void* map, const void* key);
long bpf_probe_read_user(void* to, __u32 bytes, const void* from);
long bpf_probe_read_kernel(void* to, __u32 bytes, const void* from);
struct task_struct* bpf_get_current_task_btf(void);
long bpf_task_pt_regs(struct task_struct* task);
