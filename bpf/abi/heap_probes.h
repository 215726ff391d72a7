/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Probes on a program's own functions, for a heap that the library of --heap cannot sample. */
#pragma once

#include <linux/types.h>

#include "abi/heap.h"

/* What the probed instruction is, and so what the registers hold. */
enum skl_probe_role {
  SKL_PROBE_LIBRARY, /* skewless_heap_allocated(block, bytes) */
  SKL_PROBE_IDLE,
  SKL_PROBE_MALLOC,         /* (bytes) */
  SKL_PROBE_CALLOC,         /* (count, bytes) */
  SKL_PROBE_MEMALIGN,       /* (alignment, bytes) */
  SKL_PROBE_POSIX_MEMALIGN, /* (&block, alignment, bytes) */
  SKL_PROBE_REALLOC,        /* (block, bytes) */
  SKL_PROBE_REALLOCARRAY,   /* (block, count, bytes) */
  SKL_PROBE_FREE,           /* (block) */
  SKL_PROBE_MMAP,
  SKL_PROBE_MREMAP,
  SKL_PROBE_MUNMAP,
  SKL_PROBE_RETURNED, /* one of those has returned */
  SKL_PROBE_EXIT,     /* it is about to */
  /* The rest are managed. */
  SKL_PROBE_JAVA_BUFFER,  /* (class, object, bytes of the thread's new buffer, bytes) */
  SKL_PROBE_JAVA_OUTSIDE, /* (class, object, bytes), outside that buffer */
  SKL_PROBE_GO_SAMPLE,    /* runtime.profilealloc(m, object, bytes) */
  SKL_PROBE_GO_SPAN,      /* runtime.(*gcControllerState).update(c, free bytes of the span taken) */
};

/* A probe's cookie. */
union skl_probe {
  __u64 cookie;
  struct {
    __u8 event;
    __u8 role;
    __u8 is_stepped;      /* the kernel cannot emulate the instruction, and so traps twice */
    __u8 asks_for_return; /* of a sampled call, where the kernel lets a probe choose */
    __u32 bytes_after;    /* to the end of the function */
  };
};

/* What an allocation sends in the place of kernel frames. */
struct skl_allocation {
  __u64 block;
  __u64 bytes;
  __u64 address;     /* of the block, or of a Java object's class */
  __u64 object_size; /* of a managed one, if it is known */
  __u16 role;        /* of the probe at the start of the call */
  __u16 is_at_exit;  /* the stack begins in the allocator, and not at the address that it has returned to */
  __u32 unused;
};

struct skl_followed_key {
  __u32 pid;
  __u32 image;   /* differs after an exec, and for a later process with that pid */
  __u64 address; /* odd for a mapping */
};
#define SKL_MOST_FOLLOWED (1 << 17)

/* Shared with the collector, which sets all but the last two. */
struct skl_heap_watch {
  __u64 frees_since;
  __u32 trap_ns[2];     /* by is_stepped */
  __u32 samples_native; /* realloc and mmap stay probed while only frees are watched */
  __u32 unused;
  __u64 unfollowed; /* sampled blocks for which the table had no room */
  __u64 frees_lost; /* of probed blocks, for which the ring had none */
};

/* The time that probes have taken from one CPU. */
struct skl_probe_costs {
  __u64 native_ns;
  __u64 managed_ns;
} __attribute__((aligned(64)));
