// --fail-above, as `overhead` and `compare` share it.
#pragma once

#include <cmath>
#include <optional>

#include "apps/cli/command.h"
#include "apps/cli/messages.h"
#include "core/base/error.h"

namespace skewless::cli {

// The value of an option that takes a percentage, typed with or without its sign.
inline std::optional<double> percentage(const Arguments& arguments, const std::string& option) {
  if (!arguments.has(option)) return std::nullopt;
  const auto text = arguments.get<std::string>(option);
  char* end = nullptr;
  const double percent = std::strtod(text.c_str(), &end);
  if (end == text.c_str() || (*end != '\0' && std::string_view(end) != "%") || !std::isfinite(percent))
    fail_usage("--{} takes a percentage such as 2.5, not '{}'.", option, text);
  return percent;
}

// Says each breach of the limit, and gives the exit status.
inline int status_after(const std::vector<std::string>& breaches) {
  for (const std::string& breach : breaches) say(breach);
  return breaches.empty() ? 0 : 1;
}

}  // namespace skewless::cli
