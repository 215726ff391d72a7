#include "apps/cli/suggest.h"

#include <fmt/core.h>

#include <algorithm>

namespace skewless::cli {
namespace {

// Insertions, deletions, replacements and swaps of neighbours.
std::size_t edits_between(std::string_view a, std::string_view b) {
  std::vector edits(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      std::size_t& best = edits[i][j] = std::max(i, j);
      if (i == 0 || j == 0) continue;
      const bool same = std::tolower(static_cast<unsigned char>(a[i - 1])) == b[j - 1];
      best = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1, edits[i - 1][j - 1] + (same ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        best = std::min(best, edits[i - 2][j - 2] + 1);
    }
  }
  return edits[a.size()][b.size()];
}

}  // namespace

std::string did_you_mean(std::string_view typed, const std::vector<std::string>& names, std::string_view prefix) {
  typed = typed.substr(0, 64);
  std::string suggestion;
  std::size_t fewest = typed.size() > 4 ? 3 : 2;
  for (const std::string& name : names) {
    const std::size_t edits = typed.size() >= 3 && name.starts_with(typed) ? 1 : edits_between(typed, name);
    if (edits >= fewest) continue;
    fewest = edits;
    suggestion = fmt::format(" Did you mean '{}{}'?", prefix, name);
  }
  return suggestion;
}

std::vector<std::string> long_names(const po::options_description& options) {
  std::vector<std::string> names;
  for (const auto& option : options.options())
    if (!option->long_name().empty()) names.push_back(option->long_name());
  return names;
}

}  // namespace skewless::cli
