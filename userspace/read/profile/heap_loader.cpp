#include "read/profile/heap_loader.h"

#include <algorithm>
#include <cmath>

namespace skewless::profile {
namespace {

// More than an address space holds, and little enough that sums do not overflow.
constexpr std::uint64_t kLargestBlock = std::uint64_t{1} << 48;
constexpr std::size_t kMostEarlyReleases = 1 << 17;

// A block is sampled with a chance of 1 - e^(-size / interval), and stands for its size over that chance.
std::uint64_t weight_of(std::uint64_t size, std::uint64_t interval, std::uint32_t periods) {
  const auto bytes = static_cast<double>(size);
  const double weight = bytes / -std::expm1(-bytes / static_cast<double>(interval)) * std::max(periods, 1U);
  return static_cast<std::uint64_t>(std::llround(std::min(weight, static_cast<double>(kLargestBlock))));
}

}  // namespace

HeapLoader::HeapLoader(const Catalog& catalog, Profile& profile)
    : catalog_(catalog),
      profile_(profile),
      heap_(profile.heap),
      steps_([this](const Step& step) { follow_peak(step); }) {
  heap_.recorded = std::ranges::count(catalog.events, Unit::bytes, &Event::unit) > 0;
  heap_.peak_time = catalog.capture.start;
  if (!heap_.recorded) return;
  for (const auto& [id, process] : catalog.processes)
    if (process.end != 0) process_ends_.emplace(process.end, id);
}

void HeapLoader::add(const recording::Sample& allocation, std::optional<ThreadId> thread, StackId stack) {
  const BlockKey key{catalog_.threads.at(allocation.thread).process, allocation.block};
  const std::uint64_t size = std::clamp<std::uint64_t>(allocation.bytes, 1, kLargestBlock);
  const std::uint64_t weight =
      weight_of(size, std::max<std::uint64_t>(catalog_.capture.heap_interval, 1), allocation.periods);
  const Nanos end = catalog_.processes.at(key.first).end;
  LiveBlock block{{.time = allocation.time,
                   .until = end != 0 ? end : std::numeric_limits<Nanos>::max(),
                   .bytes = weight,
                   .size = size,
                   .weight = weight},
                  size,
                  thread.has_value()};
  if (thread) {
    const auto [found, is_new] = tallies_.try_emplace(pair_key(*thread, stack), next_id(heap_.tallies));
    if (is_new) heap_.tallies.push_back({*thread, stack});
    block.rest.tally = found->second;
    add_step({allocation.time, key.first, static_cast<double>(weight)});
  }
  // A number comes twice only if the program has called the probed function itself.
  if (!live_.try_emplace(key, block).second && block.is_kept) emit(block.rest);
  while (live_.contains(key) && early_.contains(key)) add(early_.extract(key).mapped());
}

void HeapLoader::add(const recording::HeapRelease& release) {
  const BlockKey key{release.process, release.block};
  const auto found = live_.find(key);
  if (found == live_.end()) {
    early_.emplace(key, release);
    early_order_.push_back(key);
    for (; early_order_.size() > kMostEarlyReleases; early_order_.pop_front()) early_.erase(early_order_.front());
    return;
  }
  LiveBlock& block = found.value();
  const std::uint64_t size = std::min(release.bytes, block.size_left);
  if (size == 0) return;
  TimedBlock part = block.rest;
  if (size < block.size_left)
    part.bytes = static_cast<std::uint64_t>(static_cast<double>(part.bytes) * static_cast<double>(size) /
                                            static_cast<double>(block.size_left));
  // As coarse as a sample's time, or what realloc frees could seem to outlive what it allocates.
  part.until = std::max(release.time / kMicrosecond * kMicrosecond, part.time);
  part.freed = true;
  block.rest.bytes -= part.bytes;
  block.rest.is_first_part = false;
  block.size_left -= size;
  if (block.is_kept) {
    emit(part);
    add_step({part.until, key.first, -static_cast<double>(part.bytes)});
  }
  if (block.size_left == 0) live_.erase(found);
}

void HeapLoader::add_step(const Step& step) {
  steps_.add(step);
  steps_.release_excess();
}

void HeapLoader::follow_peak(const Step& step) {
  // Steps of one time come in any order, so only their sum counts.
  if (step.time != now_ && bytes_now_ > most_bytes_) {
    most_bytes_ = bytes_now_;
    heap_.peak_time = now_;
  }
  now_ = step.time;
  bytes_of_process_[step.process] += step.bytes;
  bytes_now_ += step.bytes;
  for (; !process_ends_.empty() && process_ends_.begin()->first <= now_; process_ends_.erase(process_ends_.begin()))
    if (const auto ended = bytes_of_process_.extract(process_ends_.begin()->second)) bytes_now_ -= ended.mapped();
}

// Horvitz and Thompson's variance: the square of the weight, times the chance of not being sampled.
void HeapLoader::add_up(const TimedBlock& block) {
  const auto size = static_cast<double>(block.size);
  const double variance = static_cast<double>(block.bytes) * std::max(static_cast<double>(block.weight) - size, 0.0);
  HeapTotals totals{.samples = block.is_first_part ? 1U : 0U};
  for (const HeapMeasure measure : kHeapMeasures)
    if (heap_.counts(block, measure))
      totals[measure] = {block.bytes, static_cast<double>(block.bytes) / size, variance, variance / size / size};
  heap_.tallies[block.tally].totals += totals;
  heap_.totals += totals;
}

void HeapLoader::finish() {
  steps_.release_all();
  follow_peak({.time = now_ + 1});
  for (const auto& [key, block] : live_)
    if (block.is_kept) emit(block.rest);
  for (ThreadId thread = 0; heap_.recorded && thread < profile_.threads.size(); ++thread)
    profile_.timeline.blocks(thread, [&](const TimedBlock& block) { add_up(block); });
}

}  // namespace skewless::profile
