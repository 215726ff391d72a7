/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the collector, the sampling programs and the readers of interpreters' frames share. */
#pragma once

#include "abi/inline.h"
#include "abi/ring.h"
#include "abi/stack_end.h"

#define SKL_MAX_SCRIPT_FRAMES 1024
#define SKL_MAX_SCRIPT_READERS 8
/* No reader has this number, so the collector makes every pass. */
#define SKL_NO_READER (SKL_MAX_SCRIPT_READERS - 1)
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
  SKL_SCRIPT_CODE_GONE,
  SKL_SCRIPT_FRAMES_ON_HEAP,
  SKL_SCRIPT_END_COUNT,
  /* The results of a step after which the walk goes on: */
  SKL_SCRIPT_FOUND_FRAME = 64,
  SKL_SCRIPT_GOES_ON,
};

#define SKL_UNKNOWN_POSITION 0xffffffffU
struct skl_script_frame {
  __u64 code;     /* the key of a skl_script_code that came earlier */
  __u32 position; /* in the interpreter's own units */
  union {
    __u16 is_entry;      /* the outermost frame that one native call of the evaluation loop runs */
    __u16 position_high; /* for a virtual machine, which has no such frames */
  };
  __u16 is_native; /* `code` is an address, which is named like any other */
};

/* Comes before the sample with the same time and state. Only `count` frames are sent, leaf first. */
struct skl_script_stack {
  struct skl_record record;
  __u32 count;
  __u16 end;
  __u8 waits_for_lock;
  __u8 is_urgent; /* the collector should hear of it at once */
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

/* Code of this version is a chain: its lines are the skl_script_frames, innermost first, that one machine frame holds.
 */
#define SKL_CHAIN_VERSION 0xffffffffU
#define SKL_MAX_CHAIN_FRAMES 64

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
  union {
    __u8 data[3 * SKL_MAX_NAME_BYTES + SKL_MAX_LINES_BYTES + SKL_MAX_INDEX_BYTES];
    struct skl_script_frame frames[SKL_MAX_CHAIN_FRAMES];
  };
};

/* The addresses and offsets of one build of an interpreter. Each reader has its own struct for these bytes. */
struct skl_script_layout {
  __u64 words[40];
};

/* The code that a virtual machine's reader walks through, alternating with the native walk. All 0 for an interpreter,
 * whose frames are not on the native stack. */
struct skl_vm_code {
  __u64 start;
  __u64 bytes;
  __u32 also_undescribed;   /* all code whose rule is SKL_RULE_NO_INFO */
  __u32 has_frame_pointers; /* so the native walk can go on where the reader fails */
};

/* Among a sample's native frames, this plus n stands for the next n script frames: what such a reader found in one
 * pass over consecutive frames of its virtual machine. */
#define SKL_VM_PASS_MARK (1ULL << 61)

struct skl_script_process {
  __u32 reader;
  __u32 layout; /* among the reader's */
  __u64 bias;   /* what loading added to the addresses in the interpreter's file */
  struct skl_vm_code vm_code;
  __u64 addresses[7]; /* of what a virtual machine has made in this process, as its reader defines them */
};

SKL_INLINE int skl_is_vm(const struct skl_vm_code* code) { return (code->bytes | code->also_undescribed) != 0; }

/* Whether the native walk goes on alone from `frame`, where such a reader has failed. */
SKL_INLINE int skl_walks_on_after(const struct skl_vm_code* code, const struct skl_frame* frame, __u32 script_end) {
  return code->has_frame_pointers && frame->pc && script_end != SKL_SCRIPT_DEPTH_LIMIT;
}

/* What a stack's end is called when such a reader can go no further. */
SKL_INLINE enum skl_stack_end skl_end_after_vm_pass(__u32 script_end) {
  if (script_end == SKL_SCRIPT_DEPTH_LIMIT) return SKL_END_DEPTH_LIMIT;
  return script_end == SKL_SCRIPT_UNREADABLE ? SKL_END_UNREADABLE_STACK : SKL_END_NO_UNWIND_INFO;
}

/* What a reader needs to know of the thread. With this it touches no type of the kernel's, and loads quickly. */
struct skl_script_task {
  struct skl_script_process process;
  __u64 salt; /* differs between processes, and whenever the collector wants all code sent again */
  __u64 thread_pointer;
  __u64 futex;      /* the address that it waits on, or 0 */
  __u64 last_saved; /* the last register that calls preserve: r15 or x28 */
  __u64 is_main_thread;
};

/* The sampling program fills in the task and the record's header, and the reader the rest. A CPU has one for each of
 * its states. A reader is passed no arguments, so the first names the one that it is to take. */
struct skl_script_exchange {
  __u32 chosen;
  __u32 waiting_tid; /* by the kernel's own numbers, until the reader runs: it may find another sample's choice */
  struct skl_script_task task;
  __u64 hash; /* of the stack; 0 if no reader ran */
  /* For the reader of a virtual machine. It moves `native` on to where the native walk is to resume. */
  __u32 pass;
  __u32 frames_before_pass;
  __u32 is_sampled_frame; /* only then are the registers filled in */
  struct skl_frame native;
  struct skl_registers registers;
  struct skl_script_stack stack;
};
