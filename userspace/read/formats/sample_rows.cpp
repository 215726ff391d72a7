#include "read/formats/sample_rows.h"

#include <algorithm>

namespace skewless::formats {

std::string_view weight_unit(const profile::Profile& profile) {
  if (profile.unit() == profile::Unit::time) return "nanoseconds";
  return profile.unit() == profile::Unit::bytes ? "bytes" : "count";
}

std::int64_t weight_of_period(const profile::Profile& profile) {
  if (profile.unit() == profile::Unit::time) return profile.period();
  return static_cast<std::int64_t>(profile.account.event.per_sample);
}

void for_each_sample(const profile::Profile& profile, profile::ThreadId thread, const Options& options,
                     const std::function<void(const SampleRow&)>& visit) {
  if (profile.unit() == profile::Unit::bytes)
    return profile.timeline.blocks(thread, [&](const profile::TimedBlock& block) {
      if (block.bytes != 0 && profile.heap.counts(block, profile.heap.measure))
        visit({.time_unix = profile.account.to_unix(block.time - block.age),
               .stack = profile.heap.tallies[block.tally].stack,
               .weight = static_cast<std::int64_t>(block.bytes)});
    });
  const bool is_time = profile.unit() == profile::Unit::time;
  const auto each = static_cast<std::uint64_t>(weight_of_period(profile));
  profile.timeline.weighted_samples(thread, [&](const profile::TimedSample& sample) {
    SampleRow row{.time_unix = profile.account.to_unix(sample.time),
                  .stack = sample.stack,
                  .state = sample.waiting ? recording::ThreadState::blocked : recording::ThreadState::running,
                  .weight = static_cast<std::int64_t>(sample.periods * each)};
    if (options.compensate && is_time && !sample.waiting) row.weight -= std::min<Nanos>(sample.cost_ns, row.weight);
    for (; sample.waiting && row.stack != 0; row.stack = profile.stacks[row.stack].caller) {
      const profile::Function& label =
          profile.functions[profile.locations[profile.stacks[row.stack].location].lines.front().function];
      if (label.kind != profile::CodeKind::waiting) break;
      if (label.name == "[preempted]") row.state = recording::ThreadState::preempted;
    }
    visit(row);
  });
}

}  // namespace skewless::formats
