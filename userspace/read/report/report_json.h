#pragma once

#include "core/base/sink.h"
#include "read/report/report_views.h"

namespace skewless::report {

// What `report --json` prints. docs/reference/json.md lists its fields. Of `views`, it heeds those that add a part.
void write_report_json(const profile::Profile& profile, const ReportViews& views, const Sink& sink);

}  // namespace skewless::report
