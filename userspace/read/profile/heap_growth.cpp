#include "read/profile/heap_growth.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace skewless::profile {
namespace heap_growth {
namespace {

constexpr Nanos kShortestLife = kSecond;
// One level stack in two thousand rises by this many standard deviations.
constexpr double kBeyondChance = 3.3;

enum Stretch : std::uint8_t { whole, early, late, first, second, third, last, kStretches };
// In quarters.
constexpr std::array<std::pair<int, int>, kStretches> kBounds{{{0, 4}, {0, 2}, {2, 4}, {0, 1}, {1, 2}, {2, 3}, {3, 4}}};

struct Evidence {
  std::array<Growth, kStretches> slopes;
  // Of the blocks that outlived their watch: how many would be seen freed later if they all were, and how many were.
  double frees_expected = 0;
  double frees_seen = 0;
  double bytes_unfollowed = 0;
  double bytes_kept = 0;
  double mean_live_blocks = 0;  // of those that were sampled

  void operator+=(const Evidence& other) {
    for (std::size_t each = 0; each < slopes.size(); ++each) slopes[each] += other.slopes[each];
    frees_expected += other.frees_expected;
    frees_seen += other.frees_seen;
    bytes_unfollowed += other.bytes_unfollowed;
    bytes_kept += other.bytes_kept;
    mean_live_blocks += other.mean_live_blocks;
  }
};

// What one more byte from `time` on adds to the slope over a stretch.
double slope_of_step(TimeSpan judged, Stretch stretch, Nanos time) {
  const double quarter = to_seconds(judged.until - judged.from) / 4;
  const double from = quarter * kBounds[stretch].first, until = quarter * kBounds[stretch].second;
  const double at = to_seconds(std::clamp(time, judged.from, judged.until) - judged.from);
  return at <= from || at >= until ? 0 : 6 * (at - from) * (until - at) / std::pow(until - from, 3);
}

// A free that was seen in a later burst stands for those that fell between the bursts.
void add_block(const TimedBlock& block, TimeSpan judged, double share_of_frees, Evidence& evidence) {
  const Nanos end = !block.is_unfollowed ? block.until : block.seen_freed != 0 ? block.seen_freed : judged.until;
  const double bytes = static_cast<double>(block.bytes) * block.stretch;
  for (std::size_t index = 0; index < kStretches; ++index) {
    const auto stretch = static_cast<Stretch>(index);
    const double slope = bytes * (slope_of_step(judged, stretch, block.time) -
                                  block.stretch_of_free * slope_of_step(judged, stretch, end));
    evidence.slopes[index] += {slope, slope * slope};
  }
  const Nanos lived = std::clamp(end, judged.from, judged.until) - std::clamp(block.time, judged.from, judged.until);
  evidence.mean_live_blocks += to_seconds(lived) / to_seconds(judged.until - judged.from);
  if (end >= judged.until) (block.is_unfollowed ? evidence.bytes_unfollowed : evidence.bytes_kept) += bytes;
  if (!block.is_unfollowed || block.time > judged.from + (judged.until - judged.from) / 4 * 3) return;
  evidence.frees_expected += share_of_frees;
  evidence.frees_seen += end < judged.until ? 1 : 0;
}

bool is_significant(const Growth& slope) { return slope.rate > kBeyondChance * std::sqrt(slope.variance); }

// The stretch whose slope is the rate, if it grows.
std::optional<Stretch> judge(const Evidence& evidence) {
  // Blocks that are freed at once live a little longer as the machine gets busier, which is steady but no growth.
  if (evidence.mean_live_blocks < 0.25) return std::nullopt;
  // Between bursts a cache frees unseen. It is told from a leak only if enough of its frees would have been seen.
  if (evidence.bytes_unfollowed > evidence.bytes_kept &&
      evidence.frees_expected - evidence.frees_seen < std::sqrt(3 * evidence.frees_expected))
    return std::nullopt;
  const auto rate = [&](Stretch stretch) { return evidence.slopes[stretch].rate; };
  // With few blocks, the second half alone proves nothing.
  const auto is_like_whole = [&](Stretch each) { return rate(each) > rate(whole) / 2 && rate(each) < 2 * rate(whole); };
  if (is_significant(evidence.slopes[whole]) &&
      std::ranges::all_of(std::array{first, second, third, last}, is_like_whole))
    return whole;
  const bool is_levelling_off = rate(late) < 0.6 * rate(early) && rate(last) < 0.6 * rate(third);
  if (!is_significant(evidence.slopes[late]) || std::min(rate(third), rate(last)) < rate(late) / 4 || is_levelling_off)
    return std::nullopt;
  // The first half makes the rate more exact, unless it was a warm-up or came before the leak.
  return std::abs(rate(whole) - rate(late)) < evidence.slopes[late].error() ? whole : late;
}

// Nothing for a process that is only a moment of the capture.
std::optional<TimeSpan> judged_time(const recording::Process& process, TimeSpan within) {
  const bool exits = process.end != 0 && process.end <= within.until;
  const TimeSpan life{std::max(process.start, within.from), exits ? process.end : within.until};
  const Nanos length = life.until - life.from;
  if (length < std::max(kShortestLife, (within.until - within.from) / 4)) return std::nullopt;
  // Many programs free everything as they exit.
  return TimeSpan{life.from, life.until - (exits ? length / 10 : 0)};
}

// The end of an exiting process is not judged, and may hold more growth as well as the frees of the exit. So the bytes
// that have been kept are those of the moment in it at which the process's growing stacks have the most.
void choose_fullest_moments(const Catalog& catalog, TimeSpan within, Profile& profile) {
  std::vector<HeapTally>& tallies = profile.heap.tallies;
  std::map<recording::ProcessId, std::map<Nanos, double>> steps;
  for (ThreadId thread = 0; thread < profile.threads.size(); ++thread)
    profile.timeline.blocks(thread, [&](const TimedBlock& block) {
      const HeapTally& tally = tallies[block.tally];
      if (tally.grows_until == 0 || block.is_managed || block.is_unfollowed) return;
      if (const Nanos end = catalog.processes.at(tally.owner).end; end == 0 || end > within.until) return;
      steps[tally.owner][std::max(block.time, tally.grows_until)] += static_cast<double>(block.bytes);
      if (block.freed) steps[tally.owner][std::max(block.until, tally.grows_until)] -= static_cast<double>(block.bytes);
    });
  std::map<recording::ProcessId, Nanos> fullest;
  for (const auto& [process, own] : steps) {
    double bytes = 0, most = 0;
    for (const auto& [time, step] : own)
      if ((bytes += step) > most) std::tie(most, fullest[process]) = std::pair(bytes, time);
  }
  for (HeapTally& tally : tallies)
    if (tally.grows_until != 0 && fullest.contains(tally.owner)) tally.grows_until = fullest[tally.owner];
}

}  // namespace
}  // namespace heap_growth

void find_growth(const Catalog& catalog, TimeSpan within, Profile& profile) {
  using namespace heap_growth;
  std::vector<HeapTally>& tallies = profile.heap.tallies;
  std::vector<Evidence> evidence(tallies.size());
  for (HeapTally& tally : tallies)
    tally.judged = judged_time(catalog.processes.at(tally.owner), within).value_or(TimeSpan{0, 0});
  for (ThreadId thread = 0; thread < profile.threads.size(); ++thread)
    profile.timeline.blocks(thread, [&](const TimedBlock& block) {
      if (const TimeSpan judged = tallies[block.tally].judged; judged.length() > 0 && !block.is_managed)
        add_block(block, judged, profile.heap.coverage.frees, evidence[block.tally]);
    });

  const auto judge_together = [&](const auto& key_of) {
    std::map<std::uint32_t, std::vector<std::size_t>> groups;
    for (std::size_t index = 0; index < tallies.size(); ++index)
      if (tallies[index].grows_until == 0 && tallies[index].judged.length() > 0)
        groups[key_of(tallies[index])].push_back(index);
    for (const auto& [key, members] : groups) {
      Evidence sum;
      for (const std::size_t index : members) sum += evidence[index];
      const auto stretch = judge(sum);
      if (!stretch) continue;
      for (const std::size_t index : members) {
        tallies[index].totals.growth = evidence[index].slopes[*stretch];
        tallies[index].grows_until = tallies[index].judged.until;
      }
    }
  };
  judge_together([](const HeapTally& tally) { return tally.stack; });
  // A leak may be spread over more callers than each has samples to show it. Those that keep nothing would blur it.
  for (std::size_t index = 0; index < tallies.size(); ++index)
    if (evidence[index].bytes_kept + evidence[index].bytes_unfollowed == 0) evidence[index] = {};
  judge_together([&](const HeapTally& tally) { return profile.top_lines(tally.stack).back().function; });
  choose_fullest_moments(catalog, within, profile);
}

void average_successors(std::span<HeapTally> tallies) {
  std::map<StackId, Spans> growing;
  for (const HeapTally& tally : tallies)
    if (tally.grows_until != 0) growing[tally.stack].add({tally.judged.from, tally.judged.until});
  for (auto& [stack, spans] : growing) spans.settle();
  for (HeapTally& tally : tallies) {
    if (tally.grows_until == 0) continue;
    const Spans& all = growing[tally.stack];
    const double share = to_seconds(tally.judged.length()) / to_seconds(all.length_within({}));
    tally.totals.growth = {tally.totals.growth.rate * share, tally.totals.growth.variance * share * share};
    tally.judged = {all.overlapping({}).front().from, all.overlapping({}).back().until};
  }
}

}  // namespace skewless::profile
