/* Comes before each of the kernel's sources. It takes Debian's configuration, less what cannot work in a process. */
#pragma once

#include <linux/kconfig.h>

/* Code that the kernel patches as it boots. */
#undef CONFIG_HAVE_STATIC_CALL
#undef CONFIG_HAVE_STATIC_CALL_INLINE
#undef CONFIG_JUMP_LABEL
#undef CONFIG_PARAVIRT
#undef CONFIG_PARAVIRT_SPINLOCKS
#undef CONFIG_PARAVIRT_XXL
#undef CONFIG_PREEMPT_DYNAMIC
#undef CONFIG_XEN_PV

/* Checks and accounts that call into the rest of the kernel. */
#undef CONFIG_AUDIT
#undef CONFIG_AUDITSYSCALL
#undef CONFIG_BUG
#undef CONFIG_CGROUP_WRITEBACK
#undef CONFIG_DEBUG_BUGVERBOSE
#undef CONFIG_DEBUG_LIST
#undef CONFIG_DYNAMIC_DEBUG
#undef CONFIG_DYNAMIC_DEBUG_CORE
#undef CONFIG_FORTIFY_SOURCE
#undef CONFIG_FTRACE_SYSCALLS
#undef CONFIG_GENERIC_BUG
#undef CONFIG_HARDENED_USERCOPY
#undef CONFIG_LIST_HARDENED
#undef CONFIG_MEMCG
#undef CONFIG_MEMCG_KMEM

/* The base of %gs is 0 in a process, so a per-CPU variable is an ordinary one. These two would need its absolute
 * address, which a shared library does not have. */
#undef CONFIG_USE_X86_SEG_SUPPORT
#include <linux/compiler_types.h>

#include <asm/percpu.h>
#undef this_cpu_read_stable
#undef this_cpu_read_const
#define this_cpu_read_stable(variable) (variable)
#define this_cpu_read_const(variable) (variable)

/* A process may not turn interrupts off. */
__asm__(".macro cli\n.endm\n.macro sti\n.endm");

/* system_call.c calls these. */
#include <linux/init.h>
#undef late_initcall
#define late_initcall(function) static initcall_t function##_call __used __section("initcalls") = function
