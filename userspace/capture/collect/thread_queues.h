// Samples that wait for an unwind table, each thread's in order.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <optional>

#include "core/base/units.h"

namespace skewless::collect {

template <typename Item>
class ThreadQueues {
 public:
  // Gives false if the item has to wait on, which it must not unless `may_wait`.
  using Finish = std::function<bool(Item& item, bool may_wait)>;
  explicit ThreadQueues(Finish finish) : finish_(std::move(finish)) {}

  bool has(std::uint32_t thread) const { return !queues_.empty() && queues_.contains(thread); }
  std::size_t bytes() const { return bytes_; }

  // Finishes it at once if it can. `bytes` is what it holds beyond its own size.
  void add(std::uint32_t thread, Nanos time, std::size_t bytes, Item item) {
    bytes += sizeof item;
    bytes_ += bytes;
    const auto own = queues_.try_emplace(thread).first;
    own->second.bytes += bytes;
    own->second.entries.push_back({time, bytes, std::move(item)});
    if (own->second.entries.size() == 1) advance(own->second, 0);
    if (own->second.entries.empty()) queues_.erase(own);

    // The thread that holds the most gives up its oldest samples.
    while (bytes_ > kMostBytes) {
      const auto largest = std::ranges::max_element(queues_, {}, [](const auto& queue) { return queue.second.bytes; });
      advance(largest->second, largest->second.entries.front().time + kMillisecond);
      if (largest->second.entries.empty()) queues_.erase(largest);
    }
  }

  // Finishes the samples whose tables have come, and gives up on those that have waited too long.
  void advance(Nanos now) {
    for (auto& [thread, queue] : queues_) advance(queue, now - kLongestWait);
    std::erase_if(queues_, [](const auto& queue) { return queue.second.entries.empty(); });
  }

  std::optional<Nanos> oldest() const {
    std::optional<Nanos> time;
    for (const auto& [thread, queue] : queues_) time = std::min(time.value_or(INT64_MAX), queue.entries.front().time);
    return time;
  }

  template <typename Condition>
  std::uint64_t count_if(const Condition& condition) const {
    std::uint64_t count = 0;
    for (const auto& [thread, queue] : queues_)
      count += static_cast<std::uint64_t>(std::ranges::count_if(queue.entries, condition, &Entry::item));
    return count;
  }

 private:
  static constexpr std::size_t kMostBytes = 64 * kMiB;
  static constexpr Nanos kLongestWait = 20 * kSecond;

  struct Entry {
    Nanos time;
    std::size_t bytes;
    Item item;
  };
  struct Queue {
    std::deque<Entry> entries;
    std::size_t bytes = 0;
  };

  void advance(Queue& queue, Nanos patient_after) {
    for (; !queue.entries.empty(); queue.entries.pop_front()) {
      Entry& entry = queue.entries.front();
      if (!finish_(entry.item, entry.time > patient_after)) return;
      queue.bytes -= entry.bytes;
      bytes_ -= entry.bytes;
    }
  }

  Finish finish_;
  std::map<std::uint32_t, Queue> queues_;  // by thread id; none is empty
  std::size_t bytes_ = 0;
};

}  // namespace skewless::collect
