// Samples that wait for an unwind table. A thread's later ones wait behind them, so that they stay in order.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>

#include "core/base/units.h"

namespace skewless::pipeline {

class SampleQueue {
 public:
  // Gives false if the sample has to wait on, which it must not unless `may_wait`.
  using Finish = std::function<bool(bool may_wait)>;

  bool has(std::uint32_t thread) const { return !queues_.empty() && queues_.contains(thread); }
  std::size_t bytes() const { return bytes_; }
  std::optional<Nanos> oldest() const;

  // Finishes it at once if it can. `bytes` is what `finish` holds.
  void add(std::uint32_t thread, Nanos time, std::size_t bytes, Finish finish);
  // Finishes those whose tables have come, and gives up on those that have waited too long.
  void advance(Nanos now);

 private:
  struct Entry {
    Nanos time;
    std::size_t bytes;
    Finish finish;
  };
  struct Queue {
    std::deque<Entry> entries;
    std::size_t bytes = 0;
  };

  void advance(Queue& queue, Nanos patient_after);

  std::map<std::uint32_t, Queue> queues_;  // by thread id; none is empty
  std::size_t bytes_ = 0;
};

}  // namespace skewless::pipeline
