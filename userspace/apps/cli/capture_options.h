// The options that tell `record` and `top` what to sample, and how.
#pragma once

#include "apps/cli/command.h"
#include "apps/record/request.h"

namespace skewless::cli {

void describe_target_options(po::options_description& options);
// `frequency_help` describes -F, whose default is each command's own.
void describe_sampling_options(po::options_description& options, const char* frequency_help);

// `command` is "record" or "top". Throws usage errors.
session::Request read_capture_options(const Arguments& arguments, const char* command);

// Of `record` alone: -e, -c and the heap's.
void describe_event_options(po::options_description& options);
// Throws for an event that this machine lacks, and usage errors.
void read_event_options(const Arguments& arguments, bool attaches, capture::Settings& settings);

// Throws a usage error if the option is given and its condition is not met.
void check_needs(const Arguments& arguments, const char* command, const char* option, bool met, const char* what);

}  // namespace skewless::cli
