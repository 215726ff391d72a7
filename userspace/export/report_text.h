#pragma once

#include <set>
#include <string>

#include "export/text_writer.h"
#include "profile/profile.h"

namespace skewless::exporting {

// With no view chosen, it is the account and the top functions.
struct ReportViews {
  std::size_t top = 0;  // rows in a table
  bool tree = false;
  double tree_min_percent = 0;
  std::string callers_of;
  std::set<std::string> by;  // "process", "thread", "library", "line"
};

void write_report_text(const profile::Profile& profile, const ReportViews& views, const TextWriter& out);

}  // namespace skewless::exporting
