// What `record` was asked to do.
#pragma once

#include <optional>

#include "cli/command.h"
#include "collect/settings.h"

namespace skewless::cli {

struct RecordOptions {
  collect::Settings sampling;

  // One of these four.
  std::vector<std::string> command;
  std::vector<Pid> pids;
  std::string cgroup;
  bool all = false;

  bool as_root = false;
  bool jit = false;
  bool paused = false;
  std::optional<Nanos> duration;
  std::string pid_file;

  std::vector<std::string> outputs;  // never empty
  std::vector<std::string> symbol_directories;
  std::vector<recording::Label> labels;
  std::optional<Nanos> last;
  std::uint64_t memory_bytes = 0;
  std::optional<Nanos> every;
  std::optional<std::uint64_t> keep;
  std::string push_url;
  bool open = false;
  std::string profiler_url;
};

void describe_record_options(po::options_description& options);

// Reads the options file, if one is named, each time that it is called. Throws usage errors.
RecordOptions read_record_options(const Arguments& arguments);

}  // namespace skewless::cli
