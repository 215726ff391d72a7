// What a session is asked to do.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "apps/share/http.h"
#include "capture/sources/settings.h"
#include "read/formats/formats.h"

namespace skewless::session {

// An output that is no file.
struct Stream {
  formats::Format format{};
  Sink sink;
};

enum class PushFormat : std::uint8_t { pyroscope, otlp };

struct Request {
  capture::Settings sampling;
  // The settings as they are when a signal starts the sampling. May be empty, and may throw.
  std::function<capture::Settings()> current_sampling;

  // The target is the processes, the cgroups or all. With none of those it is the command, which otherwise only sets
  // the capture's length.
  std::vector<std::string> command;
  std::vector<Pid> pids;
  std::vector<std::string> process_names;
  CgroupChoice cgroups;
  bool all = false;
  bool children = true;

  bool as_root = false;
  bool jit = false;
  bool paused = false;
  std::optional<Nanos> duration;
  std::string pid_file;

  std::vector<std::string> outputs;  // empty only beside a stream
  std::optional<Stream> stream;
  bool exports_command_lines = false;
  std::vector<std::string> symbol_directories;
  std::vector<std::string> source_directories;
  std::vector<recording::Label> labels;
  std::optional<Nanos> last;
  std::uint64_t memory_bytes = 0;
  std::optional<Nanos> every;
  std::optional<Nanos> first_interval;  // if it differs
  std::optional<std::uint64_t> keep;
  std::string push_url;
  PushFormat push_format = PushFormat::pyroscope;
  std::vector<share::Header> push_headers;

  bool numbers_profiles() const { return every || last || paused; }
  bool targets_processes() const { return !pids.empty() || !process_names.empty(); }
  bool targets_command() const { return !command.empty() && !targets_processes() && cgroups.empty() && !all; }
};

}  // namespace skewless::session
