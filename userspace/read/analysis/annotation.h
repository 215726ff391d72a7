// Where in one function its time goes, by source line and by address.
#pragma once

#include <compare>
#include <map>

#include "read/analysis/function_search.h"

namespace skewless::analysis {

// In periods.
struct SelfAndTotal {
  std::uint64_t self = 0;   // includes the code that was inlined there
  std::uint64_t total = 0;  // includes what is called from there, and waits
};

struct Place {
  profile::FileId file = 0;
  std::uint32_t line = 0;
  auto operator<=>(const Place&) const = default;  // NOLINT(modernize-use-nullptr): the compiler's own 0
};

struct LineTime : SelfAndTotal {
  // The part of `self` in inlined code, by the innermost function and its line.
  std::map<std::pair<profile::FunctionId, Place>, std::uint64_t> inlined;
};

struct Annotation : SelfAndTotal {
  bool is_script = false;
  std::map<Place, LineTime> lines;  // what has no line is at Place{}
  std::map<profile::LibraryId, std::map<std::uint64_t, SelfAndTotal>> addresses;
  std::map<profile::FileId, profile::LibraryId> library_of_file;  // the first that names the file
};

Annotation annotate(const profile::Profile& profile, const Candidate& function);

}  // namespace skewless::analysis
