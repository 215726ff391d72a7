/* The memory that a program and the profiler share. Not an API: include <skewless/marker.h>.
 *
 * It is a sealed memfd: a head, then chunks. A thread claims a chunk and appends records to it; the profiler reads
 * them, and frees the chunk once the thread has closed it. Another layout needs another SKEWLESS_MARKER_VERSION. */
#ifndef SKEWLESS_DETAIL_MARKER_LAYOUT_H
#define SKEWLESS_DETAIL_MARKER_LAYOUT_H

#include <stdint.h>

#define SKEWLESS_MARKER_VERSION 1u
#define SKEWLESS_MARKER_VARIABLE "SKEWLESS_MARKERS"
#define SKEWLESS_MARKER_MEMORY_NAME "skewless-markers"
#define SKEWLESS_MARKER_THREAD_NAME "skewless-thread-" /* and the thread's own id, in 8 hexadecimal digits */

#define SKEWLESS_MARKER_HEAD_BYTES 65536u /* the largest page size */
#define SKEWLESS_MARKER_CHUNK_BYTES 8192u
#define SKEWLESS_MARKER_CHUNKS 8192u
#define SKEWLESS_MARKER_MEMORY_BYTES (SKEWLESS_MARKER_HEAD_BYTES + SKEWLESS_MARKER_CHUNKS * SKEWLESS_MARKER_CHUNK_BYTES)

#define SKEWLESS_MARKER_MAX_NAME 255u /* and category */
#define SKEWLESS_MARKER_MAX_TEXT 4000u
#define SKEWLESS_MARKER_MAX_FRAMES 255u

/* The program holds a read lock on one byte of the file for as long as it has it mapped, and the one profiler that
 * reads it a write lock on another. The kernel releases both, however their holders end. */
#define SKEWLESS_MARKER_PROGRAM_LOCK 0
#define SKEWLESS_MARKER_PROFILER_LOCK 1

enum { SKEWLESS_PHASE_INSTANT, SKEWLESS_PHASE_BEGIN, SKEWLESS_PHASE_END };
enum { SKEWLESS_STACK_WHOLE, SKEWLESS_STACK_TOO_DEEP, SKEWLESS_STACK_NO_UNWIND_INFO };

/* Where a new process hands its memory to the profiler. These characters are also the value of the variable. */
struct skewless_marker_address {
  char socket[32];  /* an abstract Unix socket's name; begins with 0 if there is no profiler */
  char secret[16];  /* anyone can list that name; this shows that the sender is a target */
  char uid[8];      /* the profiler's, in hexadecimal */
  char network[16]; /* the cookie of its network namespace, likewise */
};

struct skewless_marker_head {
  uint32_t recording; /* first, and on a cache line that changes only with it */
  uint32_t version;
  uint32_t pid;    /* as the program sees it */
  uint32_t nested; /* the profiler numbers threads differently, so they announce themselves */
  struct skewless_marker_address profiler;
  char unused_[40];

  uint64_t lost;
  uint64_t claims;  /* of chunks, ever */
  uint64_t claimed; /* chunks, now */
  char unused_too_[40];

  uint64_t in_use[SKEWLESS_MARKER_CHUNKS / 64];
};

struct skewless_marker_chunk {
  uint64_t claim; /* counts from 1, and is stored last; 0 in a free chunk */
  uint32_t tid;   /* as the program sees it */
  uint32_t closed;
  uint32_t used; /* bytes of whole records in `data` */
  uint32_t unused_;
  char data[SKEWLESS_MARKER_CHUNK_BYTES - 24];
};

/* Then return addresses, name, category and text, padded to a multiple of 8 bytes. */
struct skewless_marker_record {
  int64_t time_ns; /* CLOCK_MONOTONIC */
  uint8_t phase;
  uint8_t frames;
  uint8_t stack_end;
  uint8_t name_bytes;
  uint16_t category_bytes;
  uint16_t text_bytes;
};

/* A marker with no text or stack that has the name and category of an earlier one in its chunk is one 64-bit word
 * instead. A burst then touches a quarter of the pages, and touching a new page is most of what a burst costs.
 *
 *   bit 63: set   56-62: phase   40-55: where the earlier record is in `data`   0-39: nanoseconds since that one */
#define SKEWLESS_REPEAT_FLAG (UINT64_C(1) << 63)
#define SKEWLESS_REPEAT_PHASE_SHIFT 56
#define SKEWLESS_REPEAT_OFFSET_SHIFT 40

struct skewless_marker_memory {
  struct skewless_marker_head head;
  char unused_[SKEWLESS_MARKER_HEAD_BYTES - sizeof(struct skewless_marker_head)];
  struct skewless_marker_chunk chunks[SKEWLESS_MARKER_CHUNKS];
};

#endif
