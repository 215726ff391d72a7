#include <algorithm>
#include <numeric>

#include "read/formats/gecko_document.h"

namespace skewless::formats::gecko {

Thinning thinning_of(const profile::Profile& profile) {
  // About 2.5 MB when compressed. A profile that is large anyway may have two for each running row.
  constexpr std::uint64_t kWaitingRows = 400'000;
  if (profile.unit() == profile::Unit::bytes) return {};
  if (profile.unit() != profile::Unit::time)
    return {.rows = profile.total_periods() / profile.account.event.per_sample};
  std::uint64_t running = 0;
  for (const profile::Thread& thread : profile.threads) running += thread.running_periods;
  const std::uint64_t budget = std::max(kWaitingRows, 2 * running);
  Thinning thinning{.rows = profile.total_periods()};
  if (thinning.rows - running <= budget) return thinning;

  std::vector<profile::ThreadId> busiest_first(profile.threads.size());
  std::iota(busiest_first.begin(), busiest_first.end(), 0);
  std::ranges::stable_sort(busiest_first, std::greater{},
                           [&](profile::ThreadId id) { return profile.threads[id].running_periods; });
  std::uint64_t whole = 0;
  std::uint64_t thinned = 0;
  for (const profile::ThreadId id : busiest_first) {
    const profile::Thread& thread = profile.threads[id];
    const std::uint64_t waiting = thread.periods - thread.running_periods;
    if (waiting == 0) continue;
    if (thread.running_periods > 0 && whole + waiting <= budget / 2) {
      whole += waiting;
    } else {
      thinned += waiting;
      thinning.threads.insert(id);
    }
  }
  thinning.stride = thinned / (budget - whole) + 1;
  thinning.rows = running + whole + thinned / thinning.stride + thinning.threads.size();
  return thinning;
}

std::string Thinning::text() const {
  if (threads.empty()) return {};
  return fmt::format(
      "to keep the Firefox Profiler's copy small, {} that mostly waited {} 1 sample in {} of that waiting. The wait "
      "markers and all other formats are exact; so is an export of fewer threads or less time.",
      threads.size() == 1 ? "a thread" : fmt::format("{} threads", threads.size()),
      threads.size() == 1 ? "has" : "have", stride);
}

}  // namespace skewless::formats::gecko
