/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#pragma once

/* For functions that both the BPF programs and the collector compile. */
#define SKL_INLINE static inline __attribute__((always_inline))
