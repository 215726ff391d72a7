// SKEWLESS_STATS("name") times the rest of the enclosing block. Each place keeps a count, a total, a minimum and a
// maximum, from any number of threads, and prints them to stderr when the program exits.
//
// Define SKEWLESS_ENABLE_STATS to turn it on (in skewless's own build: -DSKEWLESS_STATS=ON). Without that, it compiles
// to nothing.
#pragma once

#ifndef SKEWLESS_ENABLE_STATS

#define SKEWLESS_STATS(name) static_assert(true, "")

#else

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>

namespace skewless {

class BlockStats {
 public:
  explicit BlockStats(const char* name) : name_(name) {}
  ~BlockStats() {
    if (count_ == 0) return;
    const auto us = [](std::int64_t ns) { return static_cast<double>(ns) / 1e3; };
    std::fprintf(stderr, "stats: %s: count %lld, total %.3f us, min %.3f us, max %.3f us\n", name_,
                 static_cast<long long>(count_), us(total_ns_), us(min_ns_), us(max_ns_));
  }

  void add(std::int64_t ns) {
    count_.fetch_add(1, std::memory_order_relaxed);
    total_ns_.fetch_add(ns, std::memory_order_relaxed);
    for (std::int64_t seen = min_ns_; ns < seen && !min_ns_.compare_exchange_weak(seen, ns);) continue;
    for (std::int64_t seen = max_ns_; ns > seen && !max_ns_.compare_exchange_weak(seen, ns);) continue;
  }

 private:
  const char* name_;
  std::atomic<std::int64_t> count_{0};
  std::atomic<std::int64_t> total_ns_{0};
  std::atomic<std::int64_t> min_ns_{INT64_MAX};
  std::atomic<std::int64_t> max_ns_{0};
};

class BlockTimer {
 public:
  explicit BlockTimer(BlockStats& stats) : stats_(stats) {}
  BlockTimer(const BlockTimer&) = delete;
  ~BlockTimer() { stats_.add(std::chrono::nanoseconds(std::chrono::steady_clock::now() - start_).count()); }

 private:
  BlockStats& stats_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace skewless

#define SKEWLESS_STATS_NUMBERED(name, n)                  \
  static ::skewless::BlockStats skewless_stats_##n(name); \
  const ::skewless::BlockTimer skewless_timer_##n(skewless_stats_##n)
#define SKEWLESS_STATS_EXPANDED(name, n) SKEWLESS_STATS_NUMBERED(name, n)
#define SKEWLESS_STATS(name) SKEWLESS_STATS_EXPANDED(name, __COUNTER__)

#endif
