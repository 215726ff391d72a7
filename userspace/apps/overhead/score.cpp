#include "apps/overhead/score.h"

#include <boost/algorithm/string/trim.hpp>
#include <cmath>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace skewless::overhead {
namespace {

double parse_score(const std::string& matched) {
  const std::string text = boost::trim_copy(matched);
  const auto score = parse_number<double>(text.substr(text.starts_with('+') ? 1 : 0));
  if (!score || !std::isfinite(*score))
    fail(
        "--score matched '{}', which is not a number such as 1234.5. Put the number alone in the first group, with no "
        "commas, as in 'score: ([0-9.]+)'.",
        text);
  return *score;
}

}  // namespace

ScorePattern::ScorePattern(const std::string& pattern) {
  try {
    expression_.assign(pattern);
  } catch (const std::regex_error& error) {
    fail_usage("--score '{}' is not a regular expression ({}). Write one like 'score: ([0-9.]+)'.", pattern,
               error.what());
  }
}

std::optional<double> ScorePattern::find_in(std::string_view output) const {
  while (!output.empty()) {
    const std::size_t break_at = output.find_last_of("\r\n");
    const std::string_view line = output.substr(break_at + 1);
    output = output.substr(0, break_at == std::string_view::npos ? 0 : break_at);
    std::cmatch match;
    if (!line.empty() && line.size() <= kLongestLine &&
        std::regex_search(line.data(), line.data() + line.size(), match, expression_))
      return parse_score(match.str(match.size() > 1 ? 1 : 0));
  }
  return std::nullopt;
}

}  // namespace skewless::overhead
