/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the collector, the sampling programs and the readers of interpreters' frames share. */
#pragma once

#include "abi/ring.h"

#define SKL_MAX_SCRIPT_FRAMES 1024
#define SKL_MAX_SCRIPT_READERS 8
#define SKL_MAX_SCRIPT_PROCESSES 4096
#define SKL_MAX_SCRIPT_LAYOUTS 256

enum skl_script_end {
  SKL_SCRIPT_COMPLETE,
  SKL_SCRIPT_DEPTH_LIMIT, /* the innermost frames are there */
  SKL_SCRIPT_UNREADABLE,
  SKL_SCRIPT_BAD_FRAME,
  SKL_SCRIPT_NO_THREAD,
  SKL_SCRIPT_RING_FULL,
  /* Only the collector finds these: */
  SKL_SCRIPT_NOT_READ,
  SKL_SCRIPT_UNKNOWN_VERSION,
  SKL_SCRIPT_NO_READER,
  SKL_SCRIPT_CODE_FORGOTTEN,
  SKL_SCRIPT_END_COUNT,
  /* The results of a step after which the walk goes on: */
  SKL_SCRIPT_FOUND_FRAME = 64,
  SKL_SCRIPT_GOES_ON,
};

#define SKL_UNKNOWN_POSITION 0xffffffffU
struct skl_script_frame {
  __u64 code;     /* the key of a skl_script_code that came earlier */
  __u32 position; /* in the interpreter's own units */
  __u32 is_entry; /* the outermost frame that one native call of the evaluation loop runs */
};

/* Comes before the sample with the same time and CPU. Only `count` frames are sent, leaf first. */
struct skl_script_stack {
  struct skl_record record;
  __u32 count;
  __u16 end;
  __u16 waits_for_lock;
  /* An address that could not be read, or 0. A process may never have touched the page that holds a name, if that is in
   * a file or in memory that it shares with its parent. The collector can bring it in for the next sample. */
  __u64 absent;
  struct skl_script_frame frames[SKL_MAX_SCRIPT_FRAMES];
};

enum skl_code_part { SKL_CODE_SCOPE, SKL_CODE_NAME, SKL_CODE_FILE, SKL_CODE_LINES, SKL_CODE_INDEX, SKL_CODE_PARTS };
/* A longer name is cut, and a longer table left out. */
#define SKL_MAX_NAME_BYTES 1024
#define SKL_MAX_LINES_BYTES (32 << 10)
#define SKL_MAX_INDEX_BYTES 4096

/* A piece of code, copied when it is first met. Its parts follow one another in `data`, and the record ends with them.
 */
struct skl_script_code {
  struct skl_record record;
  __u64 key; /* a hash of the process, the code's address and what it is */
  __u32 first_line;
  __u32 version; /* of the interpreter */
  __u16 bytes[SKL_CODE_PARTS];
  __u8 width[SKL_CODE_PARTS]; /* of a character: 1, 2 or 4 bytes, or 0 in UTF-8 */
  __u8 reader;
  __u8 data[3 * SKL_MAX_NAME_BYTES + SKL_MAX_LINES_BYTES + SKL_MAX_INDEX_BYTES];
};

/* The addresses and offsets of one build of an interpreter. Each reader has its own struct for these bytes. */
struct skl_script_layout {
  __u64 words[12];
};

struct skl_script_process {
  __u32 reader;
  __u32 layout; /* among the reader's */
  __u64 bias;   /* what loading added to the addresses in the interpreter's file */
};

/* What a reader needs to know of the thread. With this it touches no type of the kernel's, and loads quickly. */
struct skl_script_task {
  struct skl_script_process process;
  __u64 salt; /* differs between processes, and whenever the collector wants all code sent again */
  __u64 thread_pointer;
  __u64 futex;      /* the address that it waits on, or 0 */
  __u64 last_saved; /* the last register that calls preserve: r15 or x28 */
  __u64 is_main_thread;
};

/* The sampling program fills in the task and the record's header, and the reader the rest. Each CPU has two: the second
 * is for a program that runs with interrupts on, and so may be interrupted by one that uses the first. */
#define SKL_SCRIPT_CONTEXTS 2
struct skl_script_exchange {
  __u64 is_waiting; /* for a reader, which is passed no arguments and takes the first that is */
  struct skl_script_task task;
  __u64 hash; /* of the stack; 0 if no reader ran */
  struct skl_script_stack stack;
};
