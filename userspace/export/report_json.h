#pragma once

#include "export/report_views.h"
#include "export/sink.h"

namespace skewless::exporting {

// What `report --json` prints. docs/reading-profiles.md lists its fields. Of `views`, it heeds those that add a part.
void write_report_json(const profile::Profile& profile, const ReportViews& views, const Sink& sink);

}  // namespace skewless::exporting
