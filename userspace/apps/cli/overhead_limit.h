// --fail-above, as `overhead` and `compare` share it.
#pragma once

#include <string>
#include <vector>

#include "apps/cli/messages.h"

namespace skewless::cli {

// Says each breach of the limit, and gives the exit status.
inline int status_after(const std::vector<std::string>& breaches) {
  for (const std::string& breach : breaches) say(breach);
  return breaches.empty() ? 0 : 1;
}

}  // namespace skewless::cli
