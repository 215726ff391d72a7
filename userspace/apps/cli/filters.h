// The options of every command that reads a recording: its filters, and --symbols.
#pragma once

#include "apps/cli/command.h"
#include "read/import/perf_data.h"
#include "read/profile/clock_time.h"
#include "read/profile/load.h"
#include "read/profile/merge.h"
#include "read/symbols/symbolize.h"

namespace skewless::cli {

struct ReadOptions : profile::LoadOptions {
  symbols::Resymbolize resymbolize = symbols::Resymbolize::none;
  symbols::SymbolizeOptions symbolize;
  importing::Options perf_data;
  bool redact = false;
  // These choose among recordings too. Each recording's `filters` get their own `from` and `to`.
  std::optional<profile::Moment> from, to;
  std::vector<std::string> hosts;
  std::vector<recording::Label> labels;
  bool leaves_out_gaps = false;                      // of one host, on all hosts
  profile::Detail detail = profile::Detail::stacks;  // if there are several

  bool drops_samples() const { return from || to || !hosts.empty() || !labels.empty() || filters.drops_samples(); }
};

void describe_filters(po::options_description& options);
// For a command whose output is made to be shared. load_options() reads it.
void describe_command_lines(po::options_description& options);

// Throws a usage error for a bad value. Call it before giving up privileges.
ReadOptions load_options(const Arguments& arguments);

// The command's operands, or else what `record` writes by default.
std::vector<std::string> recording_paths(const Arguments& arguments, std::string_view command);

// A time from the start, a clock time, or "-10m" for one before now. It throws a usage error.
profile::Moment moment(const std::string& text);

}  // namespace skewless::cli
