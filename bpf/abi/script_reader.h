/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the readers in runtimes/ are made of. They run in the kernel, and in the collector for a sleeping thread.
 *
 * The reader NAME has two functions. NAME_begin finds the thread's innermost frame, and each NAME_step moves outwards
 * by one. Both return a skl_script_end. All that they read belongs to the target, and may be anything.
 *
 * A virtual machine keeps its frames on the native stack, so its reader alternates with the native walk. NAME_begin is
 * called whenever that walk reaches the machine's own code, with the frame in reader->native. Each step moves that to
 * its caller, and SKL_SCRIPT_COMPLETE hands it back. A step that fails leaves it at the first frame that has not been
 * given, or sets its pc to 0 if that is not known. After SKL_SCRIPT_UNREADABLE the collector tries again from there,
 * since it can read pages that are not mapped in. */
#pragma once

#include "abi/inline.h"
#include "abi/reader_settings.h"
#include "abi/scripts.h"

#define SKL_LAYOUT struct __attribute__((may_alias))

/* A read of a page takes less than twice as long as that of a word. */
#define SKL_WINDOW_BYTES SKL_PAGE_BYTES
#define SKL_OBJECT_BYTES 512
#define SKL_TEXT_BYTES 96
#define SKL_RECENT_CODES 128
#define SKL_REMEMBERED_CODES 1024
#define SKL_REMEMBERED_THREADS 512
#define SKL_CACHE_WORDS 2048
/* Some frames are only marks between others. */
#define SKL_MAX_SCRIPT_STEPS (2 * SKL_MAX_SCRIPT_FRAMES + 32)

struct skl_text {
  __u64 address;
  __u32 bytes;
  __u32 width;
};

/* What a search for a thread's state found. A reader checks it again before it trusts it. */
struct skl_script_thread {
  __u64 key;
  __u64 found;
  __u64 next_search; /* a time, before which a long search is not repeated */
};

/* What reading a piece of code found: see skl_recall_code. */
struct skl_remembered_code {
  __u64 tag;
  __u64 key;
  __u64 start;
  __u64 bytes;
};

/* An entry of a table that all CPUs share without a lock, so its reader must be able to tell a torn one. A reader that
 * wants the table defines SKL_MEMOS. */
struct skl_memo {
  __u64 words[4];
};
#define SKL_MOST_MEMOS 65536

struct skl_script_reader {
  struct skl_script_task task;
  struct skl_script_layout layout;
  __u64 time;
  __u64 walks;      /* so far, with this one */
  __u32 is_checked; /* see script_check.h */
  __u32 is_plain;   /* it remembers nothing, and only serves to check one that does */

  __u64 frame; /* the next to read */
  __u64 frames_end;
  __u64 count; /* of the frames found */
  __u64 stack_hash;
  __u32 last_is_entry;
  __u16 waits_for_lock;
  __u16 is_urgent;
  struct skl_script_frame found; /* by a step. With no frame, `is_entry` is said of the one before. */

  struct skl_frame native;
  __u64 is_sampled_frame; /* the pass began at the sampled frame, whose registers these are */
  struct skl_registers registers;

  /* The code of the frame before, which a recursion meets again. */
  __u64 code_address;
  __u64 code_start;
  __u64 code_bytes;
  __u64 key;
  __u64 file_address;
  __u64 file_hash;
  __u64 hash;
  __u32 first_line;
  __u32 version;
  struct skl_text parts[SKL_CODE_PARTS];
  __u64 unreadable; /* the last address that was */
  __u64 reported;   /* as absent */
  __u64 own[8];     /* for each reader's own use, kept from sample to sample */

  __u64 window_start, window_bytes, text_start, text_bytes;
  __u64 text[16];
  __u64 object[SKL_OBJECT_BYTES / 8];
  __u64 recent[SKL_RECENT_CODES]; /* keys that have been sent */
  __u64 window[SKL_WINDOW_BYTES / 8];
  __u64 cache[SKL_CACHE_WORDS]; /* for each reader's own use, kept from sample to sample */
  struct skl_remembered_code codes[SKL_REMEMBERED_CODES];
  struct skl_script_frame chain[SKL_MAX_CHAIN_FRAMES];
  struct skl_script_thread threads[SKL_REMEMBERED_THREADS];
  struct skl_script_code code;
};

/* Whoever runs a reader supplies these. */
SKL_INLINE bool skl_read(struct skl_script_reader* reader, void* to, __u64 bytes, __u64 address);
SKL_INLINE bool skl_remembers(const struct skl_script_reader* reader);
SKL_INLINE bool skl_was_sent(struct skl_script_reader* reader, __u64 key);
SKL_INLINE bool skl_send(struct skl_script_reader* reader, __u64 bytes);                /* of reader->code */
SKL_INLINE struct skl_memo* skl_memo_at(struct skl_script_reader* reader, __u32 index); /* or null */

SKL_INLINE __u64 skl_mix(__u64 hash, __u64 word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
  return hash ^ hash >> 32;
}

/* 0 if it cannot be read. */
SKL_INLINE __u64 skl_read_pointer(struct skl_script_reader* reader, __u64 address) {
  __u64 word = 0;
  return skl_read(reader, &word, sizeof word, address) ? word : 0;
}

/* Fields of what has been read. A narrow one is the low end of the result. */
SKL_INLINE __u64 skl_field(const __u64* buffer, __u64 buffer_bytes, __u64 offset) {
  return buffer[offset % buffer_bytes / 8] >> offset % 8 * 8;
}
SKL_INLINE __u64 skl_object_field(const struct skl_script_reader* reader, __u64 offset) {
  return skl_field(reader->object, sizeof reader->object, offset);
}
SKL_INLINE __u64 skl_text_field(const struct skl_script_reader* reader, __u64 offset) {
  return skl_field(reader->text, sizeof reader->text, offset);
}
SKL_INLINE __u64 skl_frame_field(const struct skl_script_reader* reader, __u64 frame, __u64 offset) {
  return skl_field(reader->window, sizeof reader->window, frame - reader->window_start + offset);
}

SKL_INLINE bool skl_read_object(struct skl_script_reader* reader, __u64 address, __u64 bytes) {
  SKL_OPAQUE(bytes);
  return bytes <= SKL_OBJECT_BYTES && skl_read(reader, reader->object, bytes, address);
}

/* `wanted`, or as much of it as the page has, but at least `needed`: the next page may not be mapped. */
SKL_INLINE __u64 skl_within_page(__u64 address, __u64 needed, __u64 wanted) {
  const __u64 left = SKL_PAGE_BYTES - address % SKL_PAGE_BYTES;
  return left >= wanted ? wanted : (left > needed ? left : needed);
}

/* Reads a string's header, and with it the characters of a short one. */
SKL_INLINE bool skl_read_text_object(struct skl_script_reader* reader, __u64 address, __u64 header_bytes) {
  __u64 bytes = skl_within_page(address, header_bytes, SKL_TEXT_BYTES);
  reader->text_start = address;
  reader->text_bytes = bytes;
  SKL_OPAQUE(bytes);
  return bytes <= SKL_TEXT_BYTES && skl_read(reader, reader->text, bytes, address);
}

enum skl_callers_lie { SKL_CALLERS_ANYWHERE, SKL_CALLERS_BELOW, SKL_CALLERS_ABOVE };

/* Brings the frame into the window, with its likely callers. */
SKL_INLINE bool skl_read_frame(struct skl_script_reader* reader, __u64 frame, __u64 frame_bytes,
                               enum skl_callers_lie callers) {
  if (frame % 8) return false;
  const __u64 at = frame - reader->window_start;
  if (at < reader->window_bytes && at + frame_bytes <= reader->window_bytes) return true;
  __u64 below = 0;
  if (callers == SKL_CALLERS_BELOW)
    below = frame % SKL_PAGE_BYTES < SKL_WINDOW_BYTES - frame_bytes ? frame % SKL_PAGE_BYTES
                                                                    : SKL_WINDOW_BYTES - frame_bytes;
  __u64 bytes =
      callers == SKL_CALLERS_ABOVE ? skl_within_page(frame, frame_bytes, SKL_WINDOW_BYTES) : below + frame_bytes;
  reader->window_start = frame - below;
  reader->window_bytes = bytes;
  SKL_OPAQUE(bytes);
  return bytes <= SKL_WINDOW_BYTES && skl_read(reader, reader->window, bytes, frame - below);
}

/* Mixes in `bytes` of reader->text, from the word at `at`. */
SKL_INLINE void skl_hash_read_text(struct skl_script_reader* reader, __u64 at, __u64 bytes) {
  __u64 hash = reader->hash;
  for (int i = 0; i < SKL_TEXT_BYTES / 8 && bytes >= 8; ++i, at += 8, bytes -= 8) {
    hash = skl_mix(hash, skl_text_field(reader, at));
    SKL_OPAQUE(at);
  }
  reader->hash = skl_mix(hash, skl_text_field(reader, at) & ((1ULL << bytes % 8 * 8) - 1));
}

/* Mixes a text's length, and all of it that is kept as a name, into reader->hash. An allocator gives the addresses of
 * freed code and of its name straight to the next, so only these tell the two apart. Returns 0 if it cannot be read. */
SKL_GLOBAL int skl_hash_text(struct skl_script_reader* reader, __u64 address, __u64 bytes) {
  if (!reader) return 0;
  reader->hash = skl_mix(reader->hash, bytes);
  const __u64 at = address - reader->text_start;
  if (at % 8 == 0 && at <= reader->text_bytes && at + bytes <= reader->text_bytes) {
    skl_hash_read_text(reader, at, bytes);
    return 1;
  }
  reader->text_bytes = 0;
  SKL_NO_UNROLL
  for (__u64 done = 0; done < SKL_MAX_NAME_BYTES; done += SKL_TEXT_BYTES) {
    __u64 piece = bytes - done < SKL_TEXT_BYTES ? bytes - done : SKL_TEXT_BYTES;
    SKL_OPAQUE(piece);
    if (piece > SKL_TEXT_BYTES || !skl_read(reader, reader->text, piece, address + done)) return 0;
    skl_hash_read_text(reader, 0, piece);
    if (done + SKL_TEXT_BYTES >= bytes) break;
  }
  return 1;
}

SKL_INLINE void skl_set_part(struct skl_text* part, __u64 address, __u64 bytes, __u64 width) {
  part->address = address;
  part->bytes = (__u32)bytes;
  part->width = (__u32)width;
}

/* Spares the search for a key that is known to have been sent, which seldom finds its table in a cache. */
SKL_INLINE void skl_note_sent(struct skl_script_reader* reader, __u64 key) {
  reader->recent[key % SKL_RECENT_CODES] = key;
}

/* Makes reader->hash the key of the present code. False if the collector has yet to be told what that is. */
SKL_INLINE bool skl_is_known_code(struct skl_script_reader* reader) {
  const __u64 key = reader->key = reader->hash;
  __u64* recent = &reader->recent[key % SKL_RECENT_CODES];
  if (*recent == key) return true;
  if (!skl_was_sent(reader, key)) return false;
  *recent = key;
  return true;
}

SKL_INLINE struct skl_remembered_code* skl_place_of_code(struct skl_script_reader* reader, __u64 address) {
  __u64 index = address * 0x9e3779b97f4a7c15ULL >> 48;
  SKL_OPAQUE(index);
  return &reader->codes[index % SKL_REMEMBERED_CODES];
}

SKL_INLINE __u64 skl_tag_of_code(const struct skl_script_reader* reader, __u64 address, __u64 proof) {
  return skl_mix(reader->task.salt, proof) ^ address;
}

/* Reading a piece of code is most of a frame's cost. This sets reader->key, code_address, code_start and code_bytes as
 * they were when skl_remember_code was given the same address and proof. A proof is a number that has changed whenever
 * other code may have taken that address. reader->walks always serves, since frames keep their code alive. */
SKL_INLINE bool skl_recall_code(struct skl_script_reader* reader, __u64 address, __u64 proof) {
  const struct skl_remembered_code* known = skl_place_of_code(reader, address);
  if (!skl_remembers(reader) || known->tag != skl_tag_of_code(reader, address, proof)) return false;
  reader->code_address = address;
  reader->key = known->key;
  reader->code_start = known->start;
  reader->code_bytes = known->bytes;
  return true;
}

SKL_INLINE void skl_remember_code(struct skl_script_reader* reader, __u64 address, __u64 proof) {
  struct skl_remembered_code* known = skl_place_of_code(reader, address);
  known->tag = skl_tag_of_code(reader, address, proof);
  known->key = reader->key;
  known->start = reader->code_start;
  known->bytes = reader->code_bytes;
}

/* Appends a part to the record of which `*used` bytes are filled. One that cannot be read stays empty. */
SKL_INLINE bool skl_copy_part(struct skl_script_reader* reader, enum skl_code_part part, __u64 limit, __u64* used) {
  __u64 bytes = reader->parts[part].bytes;
  if (bytes > limit) bytes = part < SKL_CODE_LINES ? limit : 0;
  __u64 at = *used;
  SKL_OPAQUE(bytes);
  SKL_OPAQUE(at);
  if (bytes > limit || at > sizeof reader->code.data - limit) return false;
  const bool copied = skl_read(reader, reader->code.data + at, bytes, reader->parts[part].address);
  reader->code.bytes[part] = copied ? (__u16)bytes : 0;
  reader->code.width[part] = (__u8)reader->parts[part].width;
  *used = at + reader->code.bytes[part];
  return copied;
}

SKL_INLINE int skl_send_record(struct skl_script_reader* reader, __u64 data_bytes) {
  reader->code.record.time = reader->time;
  reader->code.record.kind = SKL_RECORD_SCRIPT_CODE;
  reader->code.reader = (__u8)reader->task.process.reader;
  reader->code.key = reader->key;
  reader->code.first_line = reader->first_line;
  reader->code.version = reader->version;
  __u64 bytes = __builtin_offsetof(struct skl_script_code, data) + data_bytes;
  SKL_OPAQUE(bytes);
  return bytes <= sizeof reader->code && skl_send(reader, bytes) ? SKL_SCRIPT_GOES_ON : SKL_SCRIPT_RING_FULL;
}

/* Tells the collector of the present code, from reader->parts. */
SKL_GLOBAL int skl_send_code(struct skl_script_reader* reader) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  __u64* used = &reader->hash; /* in memory, so that the verifier has one path to follow */
  *used = 0;
  if (!skl_copy_part(reader, SKL_CODE_SCOPE, SKL_MAX_NAME_BYTES, used) ||
      !skl_copy_part(reader, SKL_CODE_NAME, SKL_MAX_NAME_BYTES, used) ||
      !skl_copy_part(reader, SKL_CODE_FILE, SKL_MAX_NAME_BYTES, used))
    return SKL_SCRIPT_UNREADABLE;
  skl_copy_part(reader, SKL_CODE_LINES, SKL_MAX_LINES_BYTES, used);
  skl_copy_part(reader, SKL_CODE_INDEX, SKL_MAX_INDEX_BYTES, used);
  return skl_send_record(reader, *used);
}

/* Tells the collector that reader->key stands for the first `count` frames of reader->chain, whose code it has. */
SKL_GLOBAL int skl_send_chain(struct skl_script_reader* reader, __u64 count) {
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  SKL_OPAQUE(count);
  if (count > SKL_MAX_CHAIN_FRAMES) return SKL_SCRIPT_BAD_FRAME;
  SKL_NO_UNROLL
  for (__u64 i = 0; i < count; ++i) reader->code.frames[i] = reader->chain[i];
  __builtin_memset(reader->code.bytes, 0, sizeof reader->code.bytes);
  reader->code.bytes[SKL_CODE_LINES] = (__u16)(count * sizeof *reader->chain);
  reader->version = SKL_CHAIN_VERSION;
  return skl_send_record(reader, count * sizeof *reader->chain);
}

SKL_INLINE struct skl_script_thread* skl_remembered_thread(struct skl_script_reader* reader) {
  const __u64 key = skl_mix(reader->task.salt, reader->task.thread_pointer);
  __u64 index = key % SKL_REMEMBERED_THREADS;
  SKL_OPAQUE(index);
  struct skl_script_thread* thread = &reader->threads[index % SKL_REMEMBERED_THREADS];
  if (thread->key != key) thread->found = thread->next_search = 0;
  thread->key = key;
  return thread;
}

SKL_INLINE int skl_found_frame(struct skl_script_reader* reader, __u64 position) {
  reader->found.code = reader->key;
  reader->found.position = (__u32)position;
  return SKL_SCRIPT_FOUND_FRAME;
}

/* For a frame of a pass that is to be named from symbols or a perf map. `pc` is as skl_lookup_pc gives it. */
SKL_INLINE int skl_found_native(struct skl_script_reader* reader, __u64 pc) {
  reader->found.code = pc;
  reader->found.position = 0;
  reader->found.is_native = 1;
  return SKL_SCRIPT_FOUND_FRAME;
}

/* The rest is for whoever runs a reader, once it has set the task, the layout and the time. */

SKL_INLINE void skl_start_walk(struct skl_script_reader* reader) {
  reader->frame = reader->count = reader->stack_hash = reader->code_address = reader->file_address = 0;
  reader->window_bytes = reader->text_bytes = 0;
  reader->found.is_entry = reader->found.is_native = reader->waits_for_lock = reader->is_urgent = 0;
  reader->last_is_entry = 1;
  ++reader->walks;
}

/* Takes in the result of a step. Returns SKL_SCRIPT_GOES_ON, or why the walk ends. */
SKL_INLINE int skl_take_step(struct skl_script_reader* reader, struct skl_script_stack* stack, int result) {
  __u64 count = reader->count;
  SKL_OPAQUE(count);
  if (result == SKL_SCRIPT_FOUND_FRAME) {
    if (count >= SKL_MAX_SCRIPT_FRAMES) return SKL_SCRIPT_DEPTH_LIMIT;
    stack->frames[count] = reader->found;
    reader->count = count + 1;
    reader->last_is_entry = reader->found.is_entry;
    reader->stack_hash = skl_mix(reader->stack_hash, reader->found.code + reader->found.position);
    result = SKL_SCRIPT_GOES_ON;
  } else if (result == SKL_SCRIPT_GOES_ON && reader->found.is_entry) {
    --count;
    SKL_OPAQUE(count);
    if (count < SKL_MAX_SCRIPT_FRAMES) reader->last_is_entry = stack->frames[count].is_entry = 1;
  }
  reader->found.is_entry = reader->found.is_native = 0;
  return result;
}

SKL_INLINE void skl_end_walk(struct skl_script_reader* reader, struct skl_script_stack* stack, int end) {
  stack->end = (__u16)(end == SKL_SCRIPT_GOES_ON ? SKL_SCRIPT_DEPTH_LIMIT : end);
  const bool is_vm = skl_is_vm(&reader->task.process.vm_code);
  stack->count = stack->end <= SKL_SCRIPT_DEPTH_LIMIT || is_vm ? (__u32)reader->count : 0;
  /* The thread's state may have been freed, and only look like its own. */
  if (end == SKL_SCRIPT_BAD_FRAME || end == SKL_SCRIPT_UNREADABLE) skl_remembered_thread(reader)->found = 0;
  stack->waits_for_lock = (__u8)reader->waits_for_lock;
  stack->is_urgent = (__u8)reader->is_urgent;
}
