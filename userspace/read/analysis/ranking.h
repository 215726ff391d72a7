// The busiest functions, callers, threads or processes of a part of a profile. The part is chosen by names and ids that
// mean the same in the next profile of that capture.
#pragma once

#include <string>
#include <vector>

#include "read/analysis/diff.h"
#include "read/profile/profile.h"

namespace skewless::analysis {

struct FunctionName {
  std::string name;
  std::string library;
  std::string declared;      // "/srv/a.js:12:5", if that is part of what the function is
  std::string shown = name;  // which may differ in the next profile
  bool operator==(const FunctionName& other) const {
    return name == other.name && library == other.library && declared == other.declared;
  }
};

struct RankingScope {
  Pid pid = 0;  // 0: any
  Pid tid = 0;
  // A function, its caller, and so on. Only stacks that hold these calls count.
  std::vector<FunctionName> calls;
};

enum class Ranked : std::uint8_t { functions, threads, processes };

// Counts are in periods.
struct RankedRow {
  FunctionName name;  // of a thread, its process's name stands as the library
  Pid pid = 0;
  Pid tid = 0;
  std::uint64_t self = 0;  // with `calls`: where the first of them is the innermost frame
  std::uint64_t total = 0;
  std::string script_line{};  // of a function, as ScriptLines gives it, unless the row is a caller's
};

// With `calls`, the functions are the callers of the last of them. The largest comes first.
std::vector<RankedRow> rank(const profile::Profile& profile, const RankingScope& scope, Ranked what, By order);

}  // namespace skewless::analysis
