/* Markers: named moments and intervals on a thread's timeline in a skewless profile.
 *
 *   skewless_mark("cache miss");
 *   skewless_begin("parse");  ...  skewless_end("parse");
 *   { SKEWLESS_SCOPE("layout");  ... }                        C++
 *
 * For C99 and C++11 or later, with nothing to link. Without a profiler a marker is one branch. With one, it copies its
 * strings to shared memory, makes no system call and never blocks; one that does not fit is counted.
 *
 * Define SKEWLESS_NO_MARKERS to compile them out. That is also what happens on other systems than Linux on x86-64 and
 * arm64. */
#ifndef SKEWLESS_MARKER_H
#define SKEWLESS_MARKER_H

#define SKEWLESS_API_ static inline __attribute__((always_inline, unused))

#if defined(__linux__) && defined(__LP64__) && (defined(__x86_64__) || defined(__aarch64__)) && \
    !defined(SKEWLESS_NO_MARKERS)
#include "detail/marker_writer.h"
#define SKEWLESS_RECORDING_() \
  __atomic_load_n(__atomic_load_n(&skewless_this_module_.recording, __ATOMIC_RELAXED), __ATOMIC_RELAXED)
#define SKEWLESS_ADD_(phase, name, category, text) \
  if (skewless_markers_on()) skewless_add_(phase, name, category, text, SKEWLESS_NULL_)
#define SKEWLESS_ADD_WITH_STACK_(phase, name, category, text) \
  if (skewless_markers_on()) skewless_add_with_stack_(phase, name, category, text)
#else
#define SKEWLESS_RECORDING_() 0
#define SKEWLESS_ADD_(phase, name, category, text) (void)(name), (void)(category), (void)(text)
#define SKEWLESS_ADD_WITH_STACK_ SKEWLESS_ADD_
#define SKEWLESS_NULL_ ""
#endif

/* Whether markers are being recorded: ask before formatting a text. */
SKEWLESS_API_ int skewless_markers_on(void) { return __builtin_expect(SKEWLESS_RECORDING_() != 0, 0) != 0; }

/* `category` and `text` may be null. An end closes the thread's latest open begin of that name. */
SKEWLESS_API_ void skewless_mark_with(const char* name, const char* category, const char* text) {
  SKEWLESS_ADD_(SKEWLESS_PHASE_INSTANT, name, category, text);
}
SKEWLESS_API_ void skewless_begin_with(const char* name, const char* category, const char* text) {
  SKEWLESS_ADD_(SKEWLESS_PHASE_BEGIN, name, category, text);
}
SKEWLESS_API_ void skewless_end_with(const char* name, const char* category, const char* text) {
  SKEWLESS_ADD_(SKEWLESS_PHASE_END, name, category, text);
}

SKEWLESS_API_ void skewless_mark(const char* name) { skewless_mark_with(name, SKEWLESS_NULL_, SKEWLESS_NULL_); }
SKEWLESS_API_ void skewless_begin(const char* name) { skewless_begin_with(name, SKEWLESS_NULL_, SKEWLESS_NULL_); }
SKEWLESS_API_ void skewless_end(const char* name) { skewless_end_with(name, SKEWLESS_NULL_, SKEWLESS_NULL_); }

/* These also record the caller's stack, with the unwinder that C++ exceptions use. That takes microseconds and 2 KB of
 * the caller's frame, and may take the dynamic linker's lock. */
SKEWLESS_API_ void skewless_mark_with_stack(const char* name, const char* category, const char* text) {
  SKEWLESS_ADD_WITH_STACK_(SKEWLESS_PHASE_INSTANT, name, category, text);
}
SKEWLESS_API_ void skewless_begin_with_stack(const char* name, const char* category, const char* text) {
  SKEWLESS_ADD_WITH_STACK_(SKEWLESS_PHASE_BEGIN, name, category, text);
}

#ifdef __cplusplus
namespace skewless {

/* An interval that ends with the object. `name` and `category` must live as long. */
class MarkerScope {
 public:
  explicit MarkerScope(const char* name, const char* category = nullptr, const char* text = nullptr) noexcept
      : name_(name), category_(category) {
    skewless_begin_with(name, category, text);
  }
  MarkerScope(const MarkerScope&) = delete;
  MarkerScope& operator=(const MarkerScope&) = delete;
  ~MarkerScope() { skewless_end_with(name_, category_, nullptr); }

 private:
  const char* name_;
  const char* category_;
};

}  // namespace skewless

#define SKEWLESS_JOIN_EXPANDED_(a, b) a##b
#define SKEWLESS_JOIN_(a, b) SKEWLESS_JOIN_EXPANDED_(a, b)
/* SKEWLESS_SCOPE(name[, category[, text]]): an interval from here to the end of the block. */
#define SKEWLESS_SCOPE(...) \
  const ::skewless::MarkerScope SKEWLESS_JOIN_(skewless_scope_, __COUNTER__) { __VA_ARGS__ }
#endif

#endif
