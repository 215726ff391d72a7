#include "profile/profile.h"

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

}  // namespace skewless::profile
