/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the programs that watch sockets tell the collector. */
#pragma once

#include "abi/ring.h"

enum skl_socket_flag {
  SKL_SOCKET_WROTE = 1,
  SKL_SOCKET_ACCEPTED = 2,  /* the other end connected */
  SKL_SOCKET_HAS_STACK = 4, /* a SKL_RECORD_REPLY_STACK follows, if the ring has room */
};

/* A read or a write that moved data through a connection. The record ends with the last byte of `path` in use. */
struct skl_socket_call {
  struct skl_record record; /* as it returned */
  __u64 socket;             /* the kernel's address of it, which a later one may have too */
  __u64 data_time;          /* when the data reached the socket that reads it; 0 if that is not known */
  __u64 goroutine;          /* only of a call that moves an answer */
  __u32 identity;           /* differs for a later socket at that address */
  __u32 pid;
  __u32 tid;
  __u32 bytes;
  __u32 lost; /* calls that found no room in the ring, so far */
  __u16 port; /* of the end that listened; 0 for a Unix socket */
  __u8 flags;
  __u8 path_bytes;
  char path[128]; /* of the Unix socket that listened */
};
