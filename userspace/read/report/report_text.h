#pragma once

#include "read/report/report_views.h"
#include "read/report/text_writer.h"

namespace skewless::report {

void write_report_text(const profile::Profile& profile, const ReportViews& views, const TextWriter& out);

}  // namespace skewless::report
