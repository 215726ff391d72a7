#include "read/profile/heap_loader.h"

#include <algorithm>
#include <cmath>

#include "abi/heap.h"
#include "read/profile/heap_growth.h"

namespace skewless::profile {
namespace {

constexpr std::size_t kMostEarlyReleases = 1 << 17;

// A block is sampled with a chance of 1 - e^(-size / interval), and stands for its size over that chance.
std::uint64_t weight_of(std::uint64_t size, std::uint64_t interval, std::uint32_t periods) {
  const auto bytes = static_cast<double>(size);
  const double weight = bytes / -std::expm1(-bytes / static_cast<double>(interval)) * std::max(periods, 1U);
  return static_cast<std::uint64_t>(std::llround(std::min(weight, static_cast<double>(kLargestBlock))));
}

std::uint64_t scaled(std::uint64_t bytes, std::uint64_t part, std::uint64_t whole) {
  if (part == whole) return bytes;
  return static_cast<std::uint64_t>(static_cast<double>(bytes) * static_cast<double>(part) /
                                    static_cast<double>(whole));
}

}  // namespace

HeapLoader::HeapLoader(const Catalog& catalog, const LoadOptions& options, Profile& profile)
    : catalog_(catalog),
      profile_(profile),
      heap_(profile.heap),
      start_(catalog.capture.start + options.filters.repeated),
      has_older_(catalog.capture.carries_heap || options.filters.repeated > 0),
      is_followed_(options.is_followed),
      watches_(catalog),
      steps_([this](const Step& step) { follow_peak(step); }),
      process_ends_(watches_.cuts()) {
  heap_.recorded = std::ranges::count(catalog.events, Unit::bytes, &Event::unit) > 0;
  heap_.peak_time = start_;
  if (!heap_.recorded) return;
  heap_.coverage = watches_.coverage();
  for (const auto& [id, process] : catalog.processes)
    if (process.end != 0) process_ends_.emplace(process.end, id);
}

std::uint32_t HeapLoader::tally_of(recording::ThreadId recorded, ThreadId thread, StackId stack, bool is_managed) {
  const auto [found, is_new] =
      tallies_.at(is_managed ? 1 : 0).try_emplace(pair_key(recorded, stack), next_id(heap_.tallies));
  if (is_new)
    heap_.tallies.push_back({.thread = thread, .stack = stack, .owner = catalog_.threads.at(recorded).process});
  return found->second;
}

void HeapLoader::add(const recording::HeapBlock& added, std::optional<ThreadId> thread, StackId stack) {
  if ((added.block & SKL_HEAP_MANAGED) != 0) {
    const bool is_kept = thread && added.time >= start_;
    return managed_.add(added, is_kept ? std::optional(tally_of(added.thread, *thread, stack, true)) : std::nullopt);
  }
  if (added.block == 0 && added.bytes == 0) return;
  const BlockKey key{catalog_.threads.at(added.thread).process, added.block};
  const Nanos end = catalog_.processes.at(key.first).end;
  // Each segment that needs a block tells of it again.
  if (live_.contains(key) || (end != 0 && is_before_start(end))) return;
  const std::uint64_t size = std::clamp<std::uint64_t>(added.bytes, 1, kLargestBlock);
  LiveBlock block{
      .whole = {.until = end != 0 ? end : std::numeric_limits<Nanos>::max(),
                .size = size,
                .weight = weight_of(size, std::max<std::uint64_t>(catalog_.capture.heap_interval, 1), added.periods)},
      .is_kept = thread.has_value(),
      .is_measured = (added.block & SKL_HEAP_MEASURED) != 0,
      .size_left = std::clamp<std::uint64_t>(added.bytes_left, 1, size)};
  if (thread) block.whole.tally = tally_of(added.thread, *thread, stack, false);
  if ((added.block & SKL_HEAP_PROBED) != 0) {
    block.followed_until = watches_.followed_until(key.first, added.time);
    block.whole.stretch = static_cast<float>(watches_.stretch(key.first, recording::Watched::allocations, added.time));
    if (is_before_start(block.followed_until)) return;
    if (thread) probed_.insert(key.first);
  }
  block.whole.time = added.time;
  grow(key.first, block, block.is_measured ? std::min(added.touched, block.size_left) : block.size_left, added.time,
       is_before_start(added.time));
  live_.emplace(key, std::move(block));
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
  block.size_left -= std::min(release.bytes, block.size_left);
  if (block.size_left != 0) return shrink(key.first, block, block.size_left, release.time);
  close(key.first, block, release.time);
  live_.erase(found);
}

void HeapLoader::add(const recording::HeapUse& use) {
  const auto found = live_.find({use.process, use.block});
  if (found == live_.end() || !found->second.is_measured) return;
  LiveBlock& block = found.value();
  // The pages were touched at some time between the two, and a peak in between must not miss them.
  grow(use.process, block, std::min(use.touched, block.size_left), std::max(use.since, block.whole.time),
       is_before_start(use.time));
  shrink(use.process, block, use.touched, use.time);
}

void HeapLoader::grow(recording::ProcessId process, LiveBlock& block, std::uint64_t size, Nanos time, bool is_older) {
  if (size <= block.used) return;
  const std::uint64_t added = size - std::exchange(block.used, size);
  block.most_used = std::max(block.most_used, size);
  const Part& part = block.parts.emplace_back(
      Part{std::max(time, start_), added, scaled(block.whole.weight, added, block.whole.size), is_older});
  if (block.is_kept) add_step({part.time, process, static_cast<double>(part.bytes), is_older});
}

void HeapLoader::shrink(recording::ProcessId process, LiveBlock& block, std::uint64_t size, std::optional<Nanos> time) {
  while (block.used > size) {
    Part& part = block.parts.back();
    const std::uint64_t gone = std::min(part.size, block.used - size);
    TimedBlock timed = block.whole;
    timed.time = part.time;
    timed.bytes = scaled(part.bytes, gone, part.size);
    timed.is_older = part.is_older;
    timed.age = part.is_older ? part.time - block.whole.time : 0;
    timed.goes_on = !time && goes_on(block);
    timed.freed = time.has_value();
    // As coarse as a sample's time, or what realloc frees could seem to outlive what it allocates.
    if (time) timed.until = std::max(*time / kMicrosecond * kMicrosecond, part.time);
    timed.is_unfollowed = time.value_or(HeapWatches::kForever) > block.followed_until;
    if (timed.is_unfollowed) {
      timed.seen_freed = time.value_or(0);
      if (time) timed.stretch_of_free = static_cast<float>(watches_.stretch(process, recording::Watched::frees, *time));
      timed.until = std::max(block.followed_until, part.time);
      timed.freed = true;
    }
    block.used -= gone;
    // A measured mapping is one block for as long as any of it is in use.
    const std::uint64_t as_blocks = !block.is_measured ? timed.bytes : block.used == 0 ? timed.weight : 0;
    timed.blocks = static_cast<double>(as_blocks) / static_cast<double>(timed.size);
    part.bytes -= timed.bytes;
    part.size -= gone;
    if (part.size == 0) block.parts.pop_back();
    if (!block.is_kept) continue;
    if (time && !timed.is_unfollowed) add_step({timed.until, process, -static_cast<double>(timed.bytes)});
    if (time && is_before_start(*time) && timed.is_older) continue;
    profile_.timeline.add(heap_.tallies[timed.tally].thread, timed);
    count(block);
  }
}

void HeapLoader::count(LiveBlock& block) {
  if (!std::exchange(block.is_counted, true)) ++heap_.tallies[block.whole.tally].totals.samples;
}

void HeapLoader::close(recording::ProcessId process, LiveBlock& block, std::optional<Nanos> time) {
  shrink(process, block, 0, time);
  if (!block.is_kept || !block.is_measured || (time && is_before_start(*time))) return;
  count(block);
  if (!time && goes_on(block)) return;
  heap_.tallies[block.whole.tally].totals.reserved_bytes +=
      scaled(block.whole.weight, block.whole.size - block.most_used, block.whole.size);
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
  end_heaps_before(now_);
  bytes_of_process_[step.process] += step.bytes;
  // An older block may be told of late. It adds the same to every moment until it is freed, so it moves no peak.
  if (!step.is_older) bytes_now_ += step.bytes;
  end_heaps_before(now_ + 1);
}

void HeapLoader::end_heaps_before(Nanos time) {
  for (; !process_ends_.empty() && process_ends_.begin()->first < time; process_ends_.erase(process_ends_.begin()))
    if (const auto ended = bytes_of_process_.extract(process_ends_.begin()->second)) bytes_now_ -= ended.mapped();
}

// How much bursts held a process up lies between nothing and the probes' share of them. The growth of its memory tells
// where.
void HeapLoader::correct_growth() {
  constexpr double kLeastTelling = kMiB / 60.0;
  std::map<recording::ProcessId, std::vector<Growth*>> growing;
  for (HeapTally& tally : heap_.tallies)
    if (tally.grows_until != 0) growing[tally.owner].push_back(&tally.totals.growth);
  for (const recording::ProcessId process : probed_) {
    double found = 0;
    for (const Growth* each : growing[process]) found += each->rate;
    const HeapWatches::HoldUp all = watches_.hold_up(process);
    const double scale = found > 0 ? std::clamp(all.memory_growth / found, 1.0, all.most) : 1;
    for (Growth* each : growing[process]) *each = {each->rate * scale, each->variance * scale * scale};
    heap_.coverage.growth_scale = std::max(heap_.coverage.growth_scale, scale);
    if (all.memory_growth > std::max(2 * found * scale, kLeastTelling))
      heap_.coverage.unexplained_growth += all.memory_growth - found * scale;
  }
}

void HeapLoader::add_up(const TimedBlock& block) {
  HeapTotals totals;
  for (const HeapMeasure measure : kHeapMeasures)
    if (heap_.counts(block, measure)) totals[measure] = block.estimate();
  if (block.is_unfollowed && block.seen_freed == 0)
    totals.unfollowed = {block.bytes, block.until - block.time, block.until - block.time};
  heap_.tallies[block.tally].totals += totals;
}

bool HeapLoader::is_mostly_managed() const {
  std::set<ProcessId> managed;
  for (const HeapTally& tally : heap_.tallies)
    if (tally.is_managed()) managed.insert(profile_.threads[tally.thread].process);
  std::uint64_t others = 0;
  for (const HeapTally& tally : heap_.tallies)
    if (!managed.contains(profile_.threads[tally.thread].process)) others += tally.totals[HeapMeasure::allocated].bytes;
  return heap_.totals[HeapMeasure::managed].bytes > others;
}

void HeapLoader::finish(TimeSpan kept) {
  steps_.release_all();
  follow_peak({.time = now_ + 1});
  for (auto live = live_.begin(); live != live_.end(); ++live) close(live->first.first, live.value(), std::nullopt);
  if (heap_.recorded) find_growth(catalog_, kept.within({start_, catalog_.end}), profile_);
  correct_growth();
  average_successors(heap_.tallies);
  managed_.finish();
  for (ThreadId thread = 0; heap_.recorded && thread < profile_.threads.size(); ++thread)
    profile_.timeline.blocks(thread, [&](const TimedBlock& block) { add_up(block); });
  for (const HeapTally& tally : heap_.tallies) heap_.totals += tally.totals;
}

}  // namespace skewless::profile
