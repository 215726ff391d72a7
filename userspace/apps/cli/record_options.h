// The options of `record`, and the request that they make.
#pragma once

#include "apps/cli/command.h"
#include "apps/record/request.h"

namespace skewless::cli {

struct RecordOptions {
  session::Request request;
  std::optional<formats::Format> stdout_format;
  bool verbose = false;
  bool open = false;
  std::string profiler_url;
};

void describe_record_options(po::options_description& options);

// Reads the options file, if one is named, each time that it is called. Throws usage errors.
RecordOptions read_record_options(const Arguments& arguments);

}  // namespace skewless::cli
