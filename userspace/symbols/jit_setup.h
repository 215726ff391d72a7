// `record --jit`: asking the launched command's runtimes to name their code and keep their frames walkable.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/command.h"
#include "base/user.h"

namespace skewless::symbols {

class JitSetup {
 public:
  // Adds to the settings in `environment`, which is that of a command that will run as `user`.
  JitSetup(Environment& environment, const std::optional<User>& user);
  JitSetup(const JitSetup&) = delete;
  // Removes the files that the settings caused, so it must outlive JitWatcher::finish().
  ~JitSetup();

  // Sentences for the user: what was set.
  const std::vector<std::string>& notes() const { return notes_; }
  // For every process of the launched tree.
  void process_seen(Pid pid_in_namespace);

 private:
  std::optional<User> user_;
  Nanos start_unix_;
  std::string directory_;         // where runtimes that can be told so write their files
  bool user_wants_maps_ = false;  // their own settings ask for /tmp/perf-PID.map, so those are not ours to remove
  std::vector<Pid> pids_;
  std::vector<std::string> notes_;
};

}  // namespace skewless::symbols
