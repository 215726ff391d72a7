// Finding a workload's own score in its output.
#pragma once

#include <optional>
#include <regex>
#include <string>
#include <string_view>

namespace skewless::overhead {

class ScorePattern {
 public:
  // An ECMAScript regular expression. Throws a usage error if it is none.
  explicit ScorePattern(const std::string& pattern);

  // What the first group, or else the whole pattern, matches on the last line where it does. Throws if that is not a
  // number.
  std::optional<double> find_in(std::string_view output) const;

  // The library's matcher recurses for each character, so longer lines are passed over.
  static constexpr std::size_t kLongestLine = 4096;

 private:
  std::regex expression_;
};

}  // namespace skewless::overhead
