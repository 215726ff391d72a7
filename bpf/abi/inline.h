/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* For code that both the BPF programs and the collector compile. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define SKL_INLINE static inline __attribute__((always_inline))
#ifdef __bpf__
/* The verifier checks a global function once, however often it is called. */
#define SKL_GLOBAL __attribute__((noinline))
/* Makes the compiler keep this value in one register, as it is: so that the verifier sees its bound, or no branch is
 * made of it. */
#define SKL_OPAQUE(variable) __asm__ volatile("" : "+r"(variable))
#define SKL_NO_UNROLL _Pragma("nounroll")
#else
#define SKL_GLOBAL static inline
#define SKL_OPAQUE(variable) (void)(variable)
#define SKL_NO_UNROLL
#endif
