// Totals by container, unit, host, label and time.
#pragma once

#include "core/base/json_writer.h"
#include "read/report/report_views.h"
#include "read/report/text_writer.h"

namespace skewless::report {

// An overview has the containers and the hosts, where there are several.
void write_groups(const profile::Profile& profile, const ReportViews& views, bool overview, const TextWriter& out);
// As members of an object.
void write_groups(const profile::Profile& profile, const ReportViews& views, JsonWriter& json);

}  // namespace skewless::report
