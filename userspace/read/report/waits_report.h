// The parts of a report that tell of waits. docs/waits.md describes them.
#pragma once

#include "core/base/json_writer.h"
#include "read/analysis/wait_sites.h"
#include "read/report/text_writer.h"

namespace skewless::report {

// For the plain report: a line with the time of each kind, and the first few sites.
void write_wait_totals(const std::vector<analysis::WaitSite>& sites, const TextWriter& out);
void write_top_waits(const profile::Profile& profile, const std::vector<analysis::WaitSite>& sites, std::size_t top,
                     const TextWriter& out);
// These throw unless the recording has what they need. `top` is the most rows in a table.
void write_waits(const profile::Profile& profile, std::size_t top, const TextWriter& out);
void write_critical_path(const profile::Profile& profile, std::size_t top, const TextWriter& out);

// "name (file.c:12)", and with `under` as in WaitSite.
std::string site_text(const profile::Profile& profile, const profile::SourceLine& place,
                      std::optional<profile::FunctionId> under);
std::string waker_text(const profile::Profile& profile, const analysis::Waker& waker);
void write_wakers(const profile::Profile& profile, const std::vector<analysis::Waker>& wakers, JsonWriter& json);

// Members of the report's object.
void write_wait_sites(const profile::Profile& profile, JsonWriter& json);
void write_critical_path(const profile::Profile& profile, JsonWriter& json);

}  // namespace skewless::report
