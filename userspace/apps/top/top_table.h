// One interval of `top` as text.
#pragma once

#include <span>

#include "read/analysis/ranking.h"
#include "read/report/text_writer.h"

namespace skewless::cli {

// Its samples, the CPUs that they stand for, and any that were lost.
std::string interval_text(const profile::Profile& profile);

// Shares are of the whole interval.
report::Table ranking_table(const profile::Profile& profile, std::span<const analysis::RankedRow> rows,
                            analysis::Ranked what);

// To stdout: the time, that text, and the busiest `count` functions.
void print_interval(const profile::Profile& profile, analysis::By order, std::size_t count);

}  // namespace skewless::cli
