/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the library of --heap tells the collector, through skewless_heap_changed(block, bytes, address, change). */
#pragma once

enum skl_heap_change {
  SKL_HEAP_RELEASED,  /* `bytes` of the block were freed or unmapped */
  SKL_HEAP_RANGE,     /* a measured block has `bytes` from `address` on; 0 ends the range that began there */
  SKL_HEAP_TOUCHED,   /* at least `bytes` of a measured block are in memory */
  SKL_HEAP_SHADOWED,  /* the program's calls of malloc do not reach the library */
  SKL_HEAP_BYPASSED,  /* a sampled block's address was given out again, so a free did not reach the library */
  SKL_HEAP_UNMAPPED,  /* from a probe: `bytes` from `address` on, whatever they held */
  SKL_HEAP_UNWATCHED, /* from the collector: frees are no longer seen */
};

/* Set in the number of a mapping that is measured: it counts with its touched pages alone. Recordings keep the bit. */
#define SKL_HEAP_MEASURED (1ULL << 63)
#define SKL_HEAP_LEAST_MEASURED (2ULL << 20)
/* Looking at a page takes time even if it is absent, so only this much of a range is looked at. */
#define SKL_HEAP_MOST_MEASURED (64ULL << 30)

/* Likewise kept: a probe on the program's own allocator saw the block, and so it is followed only as long as frees are
 * watched. */
#define SKL_HEAP_PROBED (1ULL << 62)
/* An allocation in a runtime's own heap is never followed. Its number is made of its class and its size. */
#define SKL_HEAP_MANAGED (1ULL << 61)
#define SKL_HEAP_CLASS_SHIFT 36
#define SKL_HEAP_MOST_CLASSES (1U << 24)
