// What a session is asked to do.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "collect/settings.h"

namespace skewless::session {

struct Request {
  collect::Settings sampling;
  // The settings as they are when a signal starts the sampling. May be empty, and may throw.
  std::function<collect::Settings()> current_sampling;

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
};

}  // namespace skewless::session
