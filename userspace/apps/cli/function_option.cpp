#include "apps/cli/messages.h"
#include "apps/cli/shared_options.h"
#include "core/base/error.h"
#include "read/profile/account_text.h"

namespace skewless::cli {

std::optional<analysis::Candidate> choose_function(const profile::Profile& profile, const std::string& wanted) {
  constexpr std::size_t kMostListed = 20;
  std::vector<analysis::Candidate> candidates = analysis::find_functions(profile, wanted);
  if (candidates.empty()) return std::nullopt;
  if (candidates.size() == 1) return std::move(candidates.front());
  for (std::size_t i = 0; i < std::min(candidates.size(), kMostListed); ++i)
    say(fmt::format("{:>6}  {}", profile::percent_text(candidates[i].total, profile.total_periods()),
                    candidates[i].name));
  fail_usage("'{}' is part of {} functions' names{}. Give more of the one you mean, as it is listed.", wanted,
             candidates.size(),
             candidates.size() > kMostListed ? ", of which the busiest are above" : ", listed above");
}

}  // namespace skewless::cli
