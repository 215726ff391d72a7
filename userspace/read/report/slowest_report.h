// The part of a report that --slowest asks for. docs/requests.md describes it.
#pragma once

#include "core/base/json_writer.h"
#include "read/profile/profile.h"
#include "read/report/report_views.h"
#include "read/report/text_writer.h"

namespace skewless::report {

void write_slowest(const profile::Profile& profile, const ReportViews& views, const TextWriter& out);
// A member of the report's object, and one of a row of its markers.
void write_slowest(const profile::Profile& profile, JsonWriter& json);
void write_slowest_markers(const profile::Profile& profile, const std::string& name, bool chosen, JsonWriter& json);

}  // namespace skewless::report
