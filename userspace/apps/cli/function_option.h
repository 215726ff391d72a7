#pragma once

#include <optional>

#include "read/analysis/function_search.h"

namespace skewless::cli {

// The one sampled function that `wanted` names or is a part of, if any. If there are several, it lists them and throws
// a usage error.
std::optional<analysis::Candidate> choose_function(const profile::Profile& profile, const std::string& wanted);

}  // namespace skewless::cli
