#pragma once

#include <optional>
#include <set>
#include <string>

#include "read/analysis/neighbours.h"

namespace skewless::report {

// With no view chosen, a report is the account and the top functions.
struct ReportViews {
  std::size_t top = 15;  // rows in a table
  bool is_top_chosen = false;
  bool tree = false;
  bool waits = false;
  bool critical_path = false;
  bool slowest = false;
  double min_percent = 1;  // of the tree, or of the function whose callers or callees are shown
  // A function that was not found has only its name.
  std::optional<analysis::Candidate> callers_of;
  std::optional<analysis::Candidate> callees_of;
  std::size_t depth = 3;
  std::set<std::string> by;  // the words of --by, up to a colon
  std::vector<std::string> label_keys;
  std::optional<Nanos> stretch;  // for each row by time, if the user has chosen it
};

}  // namespace skewless::report
