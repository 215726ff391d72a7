#include "profile/profile.h"

#include <algorithm>
#include <array>

namespace skewless::profile {

std::string_view name_of(CodeKind kind) {
  return std::array{"native", "kernel", "script", "javascript", "label", "waiting"}.at(static_cast<std::size_t>(kind));
}

std::uint64_t Profile::total_periods() const {
  std::uint64_t total = 0;
  for (const Thread& thread : threads) total += thread.periods;
  return total;
}

double Profile::cpu_seconds(const Process& process) const {
  std::uint64_t periods = 0;
  for (const ThreadId thread : process.threads) periods += threads[thread].running_periods;
  return static_cast<double>(periods) * to_seconds(period());
}

TimeSpan Profile::lifetime(const Process& process) const {
  const Nanos from = std::clamp(process.start, account.capture.start, account.end);
  return {from, process.end == 0 ? account.end : std::clamp(process.end, from, account.end)};
}

}  // namespace skewless::profile
