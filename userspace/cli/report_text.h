#pragma once

#include <set>
#include <string>

#include "profile/profile.h"

namespace skewless::cli {

// With no view chosen, it is the account and the top functions.
struct ReportViews {
  std::size_t top = 0;  // rows in a table
  bool tree = false;
  double tree_min_percent = 0;
  std::string callers_of;
  std::set<std::string> by;  // "process", "thread", "library", "line"
};

void print_report(const profile::Profile& profile, const ReportViews& views);

}  // namespace skewless::cli
