/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Why a walk stopped. Recordings store these numbers: add at the end, never renumber. */
#pragma once

enum skl_stack_end {
  SKL_END_COMPLETE = 0,           /* reached a known outermost frame */
  SKL_END_DEPTH_LIMIT = 1,        /* more than SKL_MAX_FRAMES */
  SKL_END_UNREADABLE_STACK = 2,   /* stack memory was not mapped in */
  SKL_END_NO_UNWIND_INFO = 3,     /* code without CFI, and no usable frame pointer */
  SKL_END_UNSUPPORTED_RULE = 4,   /* CFI that a table row cannot express */
  SKL_END_BAD_FRAME = 5,          /* the stack pointer did not rise */
  SKL_END_BAD_RETURN_ADDRESS = 6, /* an address outside executable memory */
  SKL_END_SNAPSHOT_LIMIT = 7,     /* the collector ran past the stack that was copied for it */
  SKL_END_LEAF_ONLY = 8,          /* --unwind leaf */
  SKL_END_FRAME_POINTERS = 9,     /* a walk by frame pointers alone ended short of an outermost frame */
  SKL_END_STALE_MAPPING = 10,     /* the kernel walked with the table of a file that had been unmapped */
  SKL_END_UNKNOWN = 11,           /* read from a recording of a later version, which has a reason of its own */
  SKL_END_TABLE_NOT_READY = 12,   /* the sample could not wait any longer for a table to be built */
  SKL_END_FILE_UNREADABLE = 13,   /* the file that holds the code could not be opened */
  SKL_END_COUNT,

  /* Never stored: */
  SKL_WALK_GOES_ON = 64,
  SKL_WALK_NEEDS_TABLE = 65,
  SKL_WALK_NEEDS_READER = 66, /* the frame is in a virtual machine's own code */
};
