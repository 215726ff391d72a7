#pragma once

#include "export/report_views.h"
#include "export/text_writer.h"

namespace skewless::exporting {

void write_report_text(const profile::Profile& profile, const ReportViews& views, const TextWriter& out);

}  // namespace skewless::exporting
