#include "capture/sources/bpf/tick_check.h"

#include <algorithm>
#include <cmath>

namespace skewless::capture {
namespace {

// By Chernoff's bound: whether `hits` or more of `all` come less than once in a million, if each has this chance.
bool is_too_many(double hits, double all, double chance) {
  if (hits <= all * chance) return false;
  const double misses = all - hits;
  const double of_misses = misses > 0 ? misses * std::log(misses / (all * (1 - chance))) : 0;
  return hits * std::log(hits / (all * chance)) + of_misses > std::log(1e6);
}

// Of a place's samples, the share that is the sparse clock's if both are fair.
double share_of_checks(Nanos tick_period) {
  return static_cast<double>(tick_period) / static_cast<double>(tick_period + TickCheck::kPeriod);
}

}  // namespace

// Functions are not known yet. A stack's places are its innermost call sites and script functions, and the 256
// bytes around its leaf.
void TickCheck::add(pipeline::StackView stack, bool is_from_tick, const std::string& process) {
  constexpr std::size_t kMostFrames = 8;
  if (stack.user.empty()) return;
  const auto innermost = [&]<typename T>(std::span<const T> frames) {
    return frames.first(std::min(frames.size(), kMostFrames));
  };
  keys_.clear();
  for (const Address pc : innermost(stack.user)) keys_.push_back(keys_.empty() ? pc | 0xff : pc);
  if (stack.script != nullptr)
    for (const runtimes::ScriptFrame& frame : innermost(std::span(stack.script->frames)))
      keys_.push_back(frame.code ? frame.code->identity : frame.native);
  std::ranges::sort(keys_);
  keys_.erase(std::unique(keys_.begin(), keys_.end()), keys_.end());
  for (const Address key : keys_) {
    Place& place = places_[key];
    ++(is_from_tick ? place.ticks : place.checks);
    if (place.process.empty()) place.process = process;
  }
  ++samples_;
}

std::optional<std::string> TickCheck::disagreement(Nanos shortest_period, Nanos longest_period) {
  // In a longer window, a bias that begins late would drown, and one too small to matter would show.
  constexpr std::uint64_t kMostSamples = 8000;
  const double most = share_of_checks(longest_period), least = share_of_checks(shortest_period);
  for (const auto& [key, place] : places_) {
    const double all = place.ticks + place.checks;
    if (is_too_many(place.checks, all, most) || is_too_many(place.ticks, all, 1 - least)) return place.process;
  }
  if (samples_ >= kMostSamples) *this = {};
  return std::nullopt;
}

}  // namespace skewless::capture
