// The parts of which a report is made. Each is written as text, in tables of at most `top` rows, or as members of the
// report's JSON object.
#pragma once

#include "core/base/json_writer.h"
#include "read/analysis/wait_sites.h"
#include "read/report/report_views.h"
#include "read/report/text_writer.h"

namespace skewless::report {

// Totals by container, unit, host, label and time. An overview has the containers and the hosts, where there are
// several.
void write_groups(const profile::Profile& profile, const ReportViews& views, bool overview, const TextWriter& out);
void write_groups(const profile::Profile& profile, const ReportViews& views, JsonWriter& json);

// What --slowest asks for, as docs/requests.md describes it. The last is a member of a row of the report's markers.
void write_slowest(const profile::Profile& profile, const ReportViews& views, const TextWriter& out);
void write_slowest(const profile::Profile& profile, JsonWriter& json);
void write_slowest_markers(const profile::Profile& profile, const std::string& name, bool chosen, JsonWriter& json);

// Waits, as docs/waits.md describes them. The plain report has a line with the time of each kind, and the first few
// sites.
void write_wait_totals(const std::vector<analysis::WaitSite>& sites, const TextWriter& out);
void write_top_waits(const profile::Profile& profile, const std::vector<analysis::WaitSite>& sites, std::size_t top,
                     const TextWriter& out);
void write_wait_sites(const profile::Profile& profile, JsonWriter& json);
// These throw unless the recording has what they need.
void write_waits(const profile::Profile& profile, std::size_t top, const TextWriter& out);
void write_critical_path(const profile::Profile& profile, std::size_t top, const TextWriter& out);
void write_critical_path(const profile::Profile& profile, JsonWriter& json);

// "name (file.c:12)", and with `under` as in WaitSite.
std::string site_text(const profile::Profile& profile, const profile::SourceLine& place,
                      std::optional<profile::FunctionId> under);
std::string waker_text(const profile::Profile& profile, const analysis::Waker& waker);
void write_wakers(const profile::Profile& profile, const std::vector<analysis::Waker>& wakers, JsonWriter& json);

// For each process, a command line that tells it apart in a narrow column. A long one loses its paths' folders, and the
// arguments that all long commands of that program share: "cc1plus … parser.cpp … parser.s".
std::vector<std::string> short_commands(const profile::Profile& profile);

}  // namespace skewless::report
