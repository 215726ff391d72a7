/* Adding a marker. Not an API: include <skewless/marker.h>. */
#ifndef SKEWLESS_DETAIL_MARKER_WRITER_H
#define SKEWLESS_DETAIL_MARKER_WRITER_H

#include <unwind.h>

#include "marker_process.h"

#if defined(__cplusplus) && defined(SKEWLESS_ENABLE_STATS)
#include "../stats.h"
#endif

struct skewless_stack_ {
  uint32_t frames;
  uint32_t end;
  uint64_t addresses[SKEWLESS_MARKER_MAX_FRAMES];
};

SKEWLESS_COLD_ uint32_t skewless_set_up_thread_(const struct skewless_marker_head* head) {
  const int saved_errno = errno;
  const uint32_t tid = SKEWLESS_AS_(uint32_t, skewless_syscall_(SYS_gettid));
  if (head->nested) {
    /* The kernel's record of this mapping pairs our id, in the name, with the one that the profiler knows. */
    char name[] = SKEWLESS_MARKER_THREAD_NAME "00000000";
    unsigned digit;
    long fd;
    for (digit = 0; digit < 8; ++digit) name[sizeof name - 2 - digit] = "0123456789abcdef"[tid >> 4 * digit & 15];
    fd = skewless_memfd_(name);
    if (fd >= 0) {
      const long beacon = skewless_map_beacon_(fd);
      if (beacon != -1) skewless_syscall_(SYS_munmap, beacon, 1L);
      skewless_syscall_(SYS_close, fd);
    }
  }
  errno = saved_errno;
  return tid;
}

/* Closes the thread's chunk and claims the lowest free one, whose pages are the likeliest to be there already. */
static __attribute__((noinline, unused)) int skewless_next_chunk_(struct skewless_thread_* thread) {
  struct skewless_marker_memory* memory = skewless_this_module_.memory;
  struct skewless_marker_head* head = &memory->head;
  unsigned word;
  if (thread->chunk) __atomic_store_n(&thread->chunk->closed, 1, __ATOMIC_RELEASE);
  thread->chunk = SKEWLESS_NULL_;
  thread->room = 0;
  __builtin_memset(thread->earlier, 0, sizeof thread->earlier);
  if (!thread->tid) thread->tid = skewless_set_up_thread_(head);
  if (__atomic_load_n(&head->claimed, __ATOMIC_RELAXED) >= SKEWLESS_MARKER_CHUNKS) return 0;
  for (word = 0; word < SKEWLESS_MARKER_CHUNKS / 64; ++word) {
    uint64_t seen = __atomic_load_n(&head->in_use[word], __ATOMIC_RELAXED);
    while (~seen) {
      const unsigned bit = SKEWLESS_AS_(unsigned, __builtin_ctzll(~seen));
      seen = __atomic_fetch_or(&head->in_use[word], UINT64_C(1) << bit, __ATOMIC_ACQUIRE);
      if (seen >> bit & 1) continue;
      __atomic_fetch_add(&head->claimed, 1, __ATOMIC_RELAXED);
      thread->chunk = &memory->chunks[word * 64 + bit];
      thread->room = sizeof thread->chunk->data;
      thread->chunk->tid = thread->tid;
      __atomic_store_n(&thread->chunk->claim, __atomic_add_fetch(&head->claims, 1, __ATOMIC_ACQ_REL), __ATOMIC_RELEASE);
      return 1;
    }
  }
  return 0;
}

static inline char* skewless_append_(char* to, const void* from, size_t bytes) {
  if (bytes) __builtin_memcpy(to, from, bytes);
  return to + bytes;
}

/* How much of `text` to keep: it is cut between UTF-8 characters. */
static inline uint32_t skewless_length_(const char* text, uint32_t limit) {
  const size_t length = text ? __builtin_strlen(text) : 0;
  if (length <= limit) return SKEWLESS_AS_(uint32_t, length);
  while (limit > 0 && (text[limit] & 0xc0) == 0x80) --limit;
  return limit;
}

static inline uint32_t skewless_used_(const struct skewless_thread_* thread) {
  const uint32_t capacity = sizeof thread->chunk->data;
  return capacity - thread->room;
}

/* Programs tend to keep each name at one address. */
static inline uint16_t* skewless_earlier_(struct skewless_thread_* thread, const char* name) {
  return &thread->earlier[SKEWLESS_BITS_AS_(uintptr_t, name) * UINT64_C(0x9e3779b97f4a7c15) >> 59];
}

static inline int skewless_equal_(const char* stored, size_t bytes, const char* text) {
  if (!text) return bytes == 0;
  return __builtin_strncmp(stored, text, bytes) == 0 && text[bytes] == 0;
}

static inline int skewless_write_repeat_(struct skewless_thread_* thread, int64_t time_ns, uint64_t phase,
                                         const char* name, const char* category) {
  const uint64_t found = *skewless_earlier_(thread, name);
  const uint32_t used = skewless_used_(thread);
  struct skewless_marker_record earlier;
  const char* strings;
  uint64_t word;
  if (!found || thread->room < sizeof word) return 0;
  __builtin_memcpy(&earlier, thread->chunk->data + found - 1, sizeof earlier);
  strings = thread->chunk->data + found - 1 + sizeof earlier;
  word = SKEWLESS_AS_(uint64_t, time_ns) - SKEWLESS_AS_(uint64_t, earlier.time_ns);
  if (word >> SKEWLESS_REPEAT_OFFSET_SHIFT ||
      found - 1 + sizeof earlier + earlier.name_bytes + earlier.category_bytes > used ||
      !skewless_equal_(strings, earlier.name_bytes, name) ||
      !skewless_equal_(strings + earlier.name_bytes, earlier.category_bytes, category))
    return 0;
  word |= SKEWLESS_REPEAT_FLAG | phase << SKEWLESS_REPEAT_PHASE_SHIFT | (found - 1) << SKEWLESS_REPEAT_OFFSET_SHIFT;
  __builtin_memcpy(thread->chunk->data + used, &word, sizeof word);
  thread->room -= 8;
  return 1;
}

static __attribute__((noinline, unused)) int skewless_write_record_(struct skewless_thread_* thread, int64_t time_ns,
                                                                    unsigned phase, const char* name,
                                                                    const char* category, const char* text,
                                                                    const struct skewless_stack_* stack) {
  const uint32_t name_bytes = skewless_length_(name, SKEWLESS_MARKER_MAX_NAME);
  const uint32_t category_bytes = skewless_length_(category, SKEWLESS_MARKER_MAX_NAME);
  const uint32_t text_bytes = skewless_length_(text, SKEWLESS_MARKER_MAX_TEXT);
  const uint32_t frames = stack ? stack->frames : 0;
  const uint32_t header_bytes = sizeof(struct skewless_marker_record);
  const uint32_t bytes = (header_bytes + frames * 8 + name_bytes + category_bytes + text_bytes + 7) & ~7u;
  struct skewless_marker_record* record;
  char* to;
  if (bytes > thread->room && !skewless_next_chunk_(thread)) return 0;
  if (!stack && !text_bytes) *skewless_earlier_(thread, name) = SKEWLESS_AS_(uint16_t, skewless_used_(thread) + 1);
  to = thread->chunk->data + skewless_used_(thread);
  record = SKEWLESS_AS_(struct skewless_marker_record*, __builtin_assume_aligned(to, 8));
  record->time_ns = time_ns;
  record->phase = SKEWLESS_AS_(uint8_t, phase);
  record->frames = SKEWLESS_AS_(uint8_t, frames);
  record->stack_end = SKEWLESS_AS_(uint8_t, stack ? stack->end : 0);
  record->name_bytes = SKEWLESS_AS_(uint8_t, name_bytes);
  record->category_bytes = SKEWLESS_AS_(uint16_t, category_bytes);
  record->text_bytes = SKEWLESS_AS_(uint16_t, text_bytes);
  to += header_bytes;
  if (stack) to = skewless_append_(to, stack->addresses, frames * sizeof(uint64_t));
  to = skewless_append_(to, name, name_bytes);
  to = skewless_append_(to, category, category_bytes);
  skewless_append_(to, text, text_bytes);
  thread->room -= bytes;
  return 1;
}

static __attribute__((noinline, unused)) void skewless_add_(unsigned phase, const char* name, const char* category,
                                                            const char* text, const struct skewless_stack_* stack) {
#if defined(__cplusplus) && defined(SKEWLESS_ENABLE_STATS)
  SKEWLESS_STATS("add a marker");
#endif
  struct skewless_thread_* thread = &skewless_this_thread_;
  /* A signal handler that interrupts a marker cannot add one of its own. */
  const int interrupted = __atomic_load_n(&thread->writing, __ATOMIC_RELAXED);
  int64_t now[2], time_ns;
  __atomic_store_n(&thread->writing, 1, __ATOMIC_RELAXED);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  skewless_clock_gettime_(SKEWLESS_CLOCK_MONOTONIC_, now);
  time_ns = now[0] * 1000000000 + now[1];
  if (!interrupted && ((!text && !stack && skewless_write_repeat_(thread, time_ns, phase, name, category)) ||
                       skewless_write_record_(thread, time_ns, phase, name, category, text, stack)))
    __atomic_store_n(&thread->chunk->used, skewless_used_(thread), __ATOMIC_RELEASE);
  else
    __atomic_fetch_add(&skewless_this_module_.memory->head.lost, 1, __ATOMIC_RELAXED);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  __atomic_store_n(&thread->writing, interrupted, __ATOMIC_RELAXED);
}

static inline _Unwind_Reason_Code skewless_on_frame_(struct _Unwind_Context* context, void* argument) {
  struct skewless_stack_* stack = SKEWLESS_AS_(struct skewless_stack_*, argument);
  int interrupted = 0;
  const uint64_t address = _Unwind_GetIPInfo(context, &interrupted);
  if (address == 0) { /* how libgcc shows the caller of an outermost frame */
    stack->end = SKEWLESS_STACK_WHOLE;
  } else if (stack->frames == SKEWLESS_MARKER_MAX_FRAMES) {
    stack->end = SKEWLESS_STACK_TOO_DEEP;
    return _URC_END_OF_STACK;
  } else {
    stack->addresses[stack->frames++] = interrupted ? address + 1 : address; /* readers take 1 off */
  }
  return _URC_NO_REASON;
}

/* Inline, so that the stack begins in the caller, and a program that asks for none does not link the unwinder. */
static inline __attribute__((always_inline)) void skewless_add_with_stack_(unsigned phase, const char* name,
                                                                           const char* category, const char* text) {
  struct skewless_stack_ stack;
  stack.frames = 0;
  stack.end = SKEWLESS_STACK_NO_UNWIND_INFO;
  _Unwind_Backtrace(skewless_on_frame_, &stack);
  skewless_add_(phase, name, category, text, &stack);
}

#endif
