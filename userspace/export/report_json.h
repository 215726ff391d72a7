#pragma once

#include <string>

#include "export/sink.h"
#include "profile/profile.h"

namespace skewless::exporting {

// The parts of a report that must be asked for.
struct ReportParts {
  bool tree = false;
  std::string callers_of;
};

// What `report --json` prints. docs/reading-profiles.md lists its fields.
void write_report_json(const profile::Profile& profile, const ReportParts& parts, const Sink& sink);

}  // namespace skewless::exporting
