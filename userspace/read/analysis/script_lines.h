// Which line of a script is behind a sample, or behind a function's self time.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "read/profile/profile.h"

namespace skewless::analysis {

// The innermost script frame that has a source. Null if there is none, or the profile was asked to show other frames.
const profile::SourceLine* script_line_of(const profile::Profile& profile, profile::StackId stack);

// What to know of the lines in this source file, or nothing.
std::string_view caveat_for_lines_in(std::string_view file);
// A sentence if much of the time is in Java methods of a JVM that may note inlining only at safepoints, or else
// nothing.
std::string_view caveat_for_inlining(const profile::Profile& profile);

class ScriptLines {
 public:
  static constexpr const char* kHeading = "hottest script line";
  using Cells = std::vector<std::string>;

  ScriptLines() = default;
  // Of all its running time.
  explicit ScriptLines(const profile::Profile& profile);
  void add(const profile::Profile& profile, const profile::Tally& tally);

  // "app.py:12" for a script's function, and "app.py:12 in run" for another that this line led to. Or nothing.
  std::string of(profile::FunctionId function) const;
  // These add a column to a table of functions, if any has such a line.
  Cells with_heading(Cells headings) const;
  Cells with_line(profile::FunctionId function, Cells cells) const;

 private:
  struct Line {
    std::string text;
    std::uint64_t periods = 0;
  };
  std::map<profile::FunctionId, std::map<std::pair<profile::FileId, std::uint32_t>, Line>> lines_;
};

}  // namespace skewless::analysis
