// What `diff` and `gate` share: --by, the page of -o, and the exit statuses.
#pragma once

#include <optional>
#include <string>

#include "apps/cli/command.h"
#include "core/base/output_file.h"
#include "read/analysis/comparison.h"

namespace skewless::cli {

void describe_diff_output(po::options_description& options);

analysis::By self_or_total(const std::string& text);
analysis::By compared_time(const Arguments& arguments);

// Throws if the file cannot be created, so call it before the work.
std::optional<OutputFile> diff_page(const Arguments& arguments);
void write_diff_page(const analysis::Comparison& comparison, double min_percent,
                     const std::vector<std::string>& warnings, OutputFile& page,
                     double false_alarm_rate = analysis::kFalseAlarmRate);

int exit_status_of(analysis::Outcome outcome);

}  // namespace skewless::cli
