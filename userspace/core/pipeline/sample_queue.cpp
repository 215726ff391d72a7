#include "core/pipeline/sample_queue.h"

#include <algorithm>

namespace skewless::pipeline {

std::optional<Nanos> SampleQueue::oldest() const {
  std::optional<Nanos> time;
  for (const auto& [thread, queue] : queues_) time = std::min(time.value_or(INT64_MAX), queue.entries.front().time);
  return time;
}

void SampleQueue::add(std::uint32_t thread, Nanos time, std::size_t bytes, Finish finish) {
  constexpr std::size_t kMostBytes = 64 * kMiB;
  bytes += sizeof(Entry);
  bytes_ += bytes;
  const auto own = queues_.try_emplace(thread).first;
  own->second.bytes += bytes;
  own->second.entries.push_back({time, bytes, std::move(finish)});
  if (own->second.entries.size() == 1) advance(own->second, 0);
  if (own->second.entries.empty()) queues_.erase(own);

  // The thread that holds the most gives up its oldest samples.
  while (bytes_ > kMostBytes) {
    const auto largest = std::ranges::max_element(queues_, {}, [](const auto& queue) { return queue.second.bytes; });
    advance(largest->second, largest->second.entries.front().time + kMillisecond);
    if (largest->second.entries.empty()) queues_.erase(largest);
  }
}

void SampleQueue::advance(Nanos now) {
  constexpr Nanos kLongestWait = 20 * kSecond;
  for (auto& [thread, queue] : queues_) advance(queue, now - kLongestWait);
  std::erase_if(queues_, [](const auto& queue) { return queue.second.entries.empty(); });
}

void SampleQueue::advance(Queue& queue, Nanos patient_after) {
  for (; !queue.entries.empty(); queue.entries.pop_front()) {
    Entry& entry = queue.entries.front();
    if (!entry.finish(entry.time > patient_after)) return;
    queue.bytes -= entry.bytes;
    bytes_ -= entry.bytes;
  }
}

}  // namespace skewless::pipeline
