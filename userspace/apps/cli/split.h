// `diff --split`: the recordings before a time against those after it, as rates.
#pragma once

#include <span>

#include "apps/cli/inputs.h"
#include "read/report/diff_report.h"

namespace skewless::cli {

// The two sides, with their stretches. Their amounts are for a minute of recorded time.
std::vector<profile::Profile> load_around(Inputs& inputs, const profile::Moment& split, ReadOptions options,
                                          bool with_total_time);

// "a minute, from 2027-01-02 09:00:00 to 10:00:00 UTC"
std::string split_side_text(const profile::Profile& side);
// The hosts and containers, where there are several, with the largest change first.
void write_split_groups(std::span<const profile::Profile> sides, const report::Wording& wording,
                        const report::TextWriter& out);

}  // namespace skewless::cli
