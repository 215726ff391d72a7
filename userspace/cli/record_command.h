// The command that `record` launches.
#pragma once

#include <optional>

#include "base/command.h"
#include "cli/record_options.h"
#include "markers/collector.h"
#include "runtimes/jit_setup.h"

namespace skewless::cli {

class LaunchedCommand {
 public:
  LaunchedCommand(const RecordOptions& options, markers::Collector& markers);

  Pid pid() const { return held_->pid(); }
  runtimes::JitSetup* jit() { return jit_ ? &*jit_ : nullptr; }
  void release() { held_->release(); }
  bool has_exited();

  // The capture is over and the command is not: asks it to end, and gives the status for `record` to exit with.
  // `signal` is what ended the capture, or 0; `delivered` says that the terminal has sent it to the command too.
  int end(int signal, bool delivered);

 private:
  bool exits_within(Nanos time);

  std::optional<runtimes::JitSetup> jit_;
  std::optional<HeldCommand> held_;
  std::optional<int> status_;
};

}  // namespace skewless::cli
