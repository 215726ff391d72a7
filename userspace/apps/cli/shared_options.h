// Options that commands of different kinds have in common.
#pragma once

#include <optional>

#include "apps/cli/command.h"
#include "apps/cli/messages.h"
#include "core/base/cgroup.h"
#include "read/analysis/function_search.h"

namespace skewless::cli {

// --container, --unit and --cgroup choose what to sample and what to read alike. `verb` begins their help: "sample".
void describe_cgroups(po::options_description& options, const std::string& verb);
CgroupChoice chosen_cgroups(const Arguments& arguments);

// The one sampled function that `wanted` names or is a part of, if any. If there are several, it lists them and throws
// a usage error.
std::optional<analysis::Candidate> choose_function(const profile::Profile& profile, const std::string& wanted);

// Says each breach of an overhead's --fail-above, and gives the exit status.
inline int status_after(const std::vector<std::string>& breaches) {
  for (const std::string& breach : breaches) say(breach);
  return breaches.empty() ? 0 : 1;
}

}  // namespace skewless::cli
