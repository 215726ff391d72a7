#include "read/profile/stretch_loader.h"

#include <algorithm>

#include "core/base/error.h"

namespace skewless::profile {
namespace {

void check_stretch_count(std::size_t count) {
  constexpr std::size_t kMostStretches = 100'000;
  if (count > kMostStretches)
    fail_usage("that makes more than {} stretches of time. Make them longer, or give --from and --to.", kMostStretches);
}

}  // namespace

void cover(Stretches& stretches, const Profile& profile) {
  const Account& account = profile.account;
  const auto cover_span = [&](Nanos from, Nanos until) {
    const Nanos until_unix = account.to_unix(until);
    Nanos& covered = stretches.covered_until_unix;
    for (Nanos time = std::max(account.to_unix(from), covered); time < until_unix; time = covered) {
      const Nanos start = stretches.stretching.start_of(time);
      covered = std::min(until_unix, start + stretches.stretching.width);
      stretches.by_start_unix[start].recorded += covered - time;
      check_stretch_count(stretches.by_start_unix.size());
    }
  };
  Nanos from = profile.start;
  for (const recording::Pause& pause : account.pauses) {
    cover_span(from, std::min(pause.start, profile.end));
    from = std::max(from, pause.end);
  }
  cover_span(from, profile.end);
}

void StretchLoader::add(ThreadId thread, StackId stack, Nanos time, Weight weight, bool waiting) {
  time = profile_.account.to_unix(time);
  if (!waiting) {
    weights_[stretching_.start_of(time)][pair_key(thread, stack)] += weight;
    return;
  }
  for (auto left = static_cast<Nanos>(weight.periods); left > 0;) {
    const Nanos start = stretching_.start_of(time);
    const Nanos periods = std::min(left, (start + stretching_.width - time - 1) / profile_.period() + 1);
    weights_[start][pair_key(thread, stack)] += {static_cast<std::uint64_t>(periods), static_cast<double>(periods)};
    check_stretch_count(weights_.size());
    time += periods * profile_.period();
    left -= periods;
  }
}

void StretchLoader::finish() {
  for (ThreadId thread = 0; profile_.unit() == Unit::bytes && thread < profile_.threads.size(); ++thread)
    profile_.timeline.blocks(thread, [&](const TimedBlock& block) {
      const auto bytes = static_cast<double>(block.bytes);
      if (profile_.heap.counts(block, profile_.heap.measure))
        add(thread, profile_.heap.tallies[block.tally].stack, block.time - block.age,
            {block.bytes, bytes * static_cast<double>(profile_.account.event.per_sample)}, false);
    });

  Stretches& stretches = profile_.stretches = {stretching_};
  cover(stretches, profile_);
  std::vector<FunctionWeights> functions(profile_.functions.size());
  std::vector<const Weight*> counted_for(functions.size());  // a recursive function counts once
  for (const auto& [start, weights] : weights_) {
    Stretch& stretch = stretches.by_start_unix[start];
    for (const auto& [key, weight] : weights) {
      const auto top = static_cast<StackId>(key);
      const FunctionId innermost = profile_.top_lines(top).back().function;
      stretch.whole += weight;
      functions[innermost].self += weight;
      if (profile_.functions[innermost].kind != CodeKind::waiting)
        stretch.running[profile_.threads[key >> 32].process] += weight.periods;
      for (StackId stack = stretching_.with_total_time ? top : 0; stack != 0; stack = profile_.stacks[stack].caller)
        for (const SourceLine& line : profile_.top_lines(stack))
          if (std::exchange(counted_for[line.function], &weight) != &weight) functions[line.function].total += weight;
    }
    for (FunctionId id = 0; id < functions.size(); ++id)
      if (functions[id].self.periods + functions[id].total.periods > 0)
        stretch.functions.emplace(id, std::exchange(functions[id], {}));
  }
}

}  // namespace skewless::profile
