// The parts of a report that tell of waits. docs/waits.md describes them.
#pragma once

#include "core/base/json_writer.h"
#include "read/profile/profile.h"
#include "read/report/text_writer.h"

namespace skewless::report {

// The first few sites, for the plain report. Nothing if the recording has no waits.
void write_top_waits(const profile::Profile& profile, const TextWriter& out);
// These throw unless the recording has what they need. `top` is the most rows in a table.
void write_waits(const profile::Profile& profile, std::size_t top, const TextWriter& out);
void write_critical_path(const profile::Profile& profile, std::size_t top, const TextWriter& out);

// Members of the report's object.
void write_wait_sites(const profile::Profile& profile, JsonWriter& json);
void write_critical_path(const profile::Profile& profile, JsonWriter& json);

}  // namespace skewless::report
