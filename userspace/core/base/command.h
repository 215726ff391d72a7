// Running the user's command.
#pragma once

#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/fd.h"
#include "core/base/user.h"

namespace skewless {

using Environment = std::map<std::string, std::string>;

// Our own environment as `user` should see it: sudo has put root's home, name and PATH there.
Environment environment_for(const std::optional<User>& user);

// The executable that a shell of `user` would run for `name`. Throws with exit status 127 or 126.
std::string find_executable(const std::string& name, const Environment& environment, const std::optional<User>& user);

// A child that waits just before its exec. If it is never released, it exits without running anything.
class HeldCommand {
 public:
  // Construct it before changing signal masks or limits: the command inherits those of this moment.
  HeldCommand(const std::vector<std::string>& words, const Environment& environment, const std::optional<User>& user);

  Pid pid() const { return pid_; }
  // Lets it exec, and throws if that fails.
  void release();

 private:
  std::string name_;
  Pid pid_ = 0;
  Fd gate_;
};

// Starts a program in a session of its own, with no input, no signal blocked, and the default action for `signals`.
// Without an `output`, it gets none of our descriptors, and without an environment ours. Gives -1 and sets errno if
// that fails.
Pid start_detached(const std::vector<std::string>& words, const sigset_t& signals, std::optional<int> output,
                   const std::optional<Environment>& environment = {});

// What a shell reports for a status from wait(): the exit code, or 128 plus the signal.
int shell_status(int wait_status);

}  // namespace skewless
