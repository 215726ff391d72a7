// Following the perf maps and jitdump files in which runtimes name the code that they generate.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/base/fd.h"
#include "core/base/user.h"
#include "core/recording/records.h"

namespace skewless::jit {

struct JitProcess {
  Pid pid = 0;
  Pid pid_in_namespace = 0;
  int root = -1;  // its root directory, borrowed for the call; -1 for ours
  std::optional<User> user;
  Nanos start = 0;  // of this program image; 0 if before the capture
};

// Emits only code that covers a sampled address. It runs on the thread that drains the ring, so every call but
// finish() does a bounded amount of work and none waits. A process is known by the id of its `jit` module.
class JitWatcher {
 public:
  explicit JitWatcher(std::function<void(const recording::JitCode&)> emit);
  ~JitWatcher();

  // Once for each program image, when its first JIT frame is sampled.
  void watch(recording::ModuleId module, const JitProcess& process);
  // The process has an executable mapping of this jit-*.dump. It may come before or after watch().
  void jitdump_mapped(recording::ModuleId module, Fd file);
  // Once for each distinct address in each segment.
  void sampled(recording::ModuleId module, Address address);
  // About every 100 ms, with the time up to which process_ended() has been called.
  void poll(Nanos now);
  // At an exit or an exec, and again after a watch() that comes later. Samples that waited for a table may still
  // follow.
  void process_ended(recording::ModuleId module, Nanos when, bool by_exec = false);
  // None follows now. It is freed once poll() has read the rest of its files.
  void forget(recording::ModuleId module);
  // A segment stands alone, so code is emitted again once it is sampled again.
  void begin_segment();
  // Reads what is left of every file.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace skewless::jit
