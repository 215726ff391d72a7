// The command that a session launches, and what it leaves running.
#pragma once

#include <optional>

#include "apps/record/observer.h"
#include "apps/record/request.h"
#include "capture/features/markers/collector.h"
#include "capture/runtimes/jit_flags/jit_setup.h"
#include "core/base/command.h"

namespace skewless::session {

class LaunchedCommand {
 public:
  LaunchedCommand(const Request& request, markers::Collector& markers, Observer& observer);

  Pid pid() const { return held_->pid(); }
  runtimes::JitSetup* jit() { return jit_ ? &*jit_ : nullptr; }
  const std::string& heap_library() const { return heap_library_; }  // empty without --heap
  const std::string& heap_program() const { return heap_program_; }
  // What the user should know about the command, and the recording should keep.
  const std::vector<std::string>& notices() const { return notices_; }
  void release() { held_->release(); }
  bool has_exited();

  // The capture is over and the command is not: asks it to end, and gives the status for `record` to exit with.
  // `signal` is what ended the capture, or 0; `delivered` says that the terminal has sent it to the command too.
  int end(int signal, bool delivered);

 private:
  bool exits_within(Nanos time);

  Observer& observer_;
  std::optional<runtimes::JitSetup> jit_;
  std::string heap_library_;
  std::string heap_program_;
  std::vector<std::string> notices_;
  std::optional<HeldCommand> held_;
  std::optional<int> status_;
};

// A sentence on which of these processes still run after the command that started them, and how to sample them. Empty
// if none does.
std::string describe_leftovers(const std::vector<Pid>& pids);

}  // namespace skewless::session
