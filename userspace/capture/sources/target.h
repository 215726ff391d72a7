// What to sample.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "capture/kernel/scope.h"
#include "capture/kernel/target_set.h"
#include "capture/sources/chosen_cgroups.h"
#include "core/process/process_table.h"

namespace skewless::capture {

// The running processes with this name, as ps shows it or in full, but for ourselves. Throws if there is none.
std::vector<Pid> processes_called(const std::string& name);

// Each way to make one throws if the target is not there.
class Target {
 public:
  // A child of ours that has yet to exec.
  static Target command(Pid pid, std::string description, bool with_children);
  static Target processes(const std::vector<Pid>& pids, bool with_children);
  static Target cgroups(const CgroupChoice& choice);
  static Target everything();

  // Adds the descendants that its processes have already. Call it once the BPF programs follow forks, so that no child
  // falls between the two.
  void add_descendants();
  // Turns cgroups into the processes that they hold now, and their children.
  void replace_cgroup_by_members();
  // For an engine that follows forks and exits itself.
  void set_member(Pid pid, bool is_member);

  const std::string& description() const { return description_; }
  kernel::TargetSet* pids() { return pids_ ? &*pids_ : nullptr; }
  std::vector<int> cgroup_fds() const { return cgroups_ ? cgroups_->fds() : std::vector<int>(); }
  // As in ChosenCgroups.
  std::optional<std::string> look_again() { return cgroups_ ? cgroups_->look_again() : std::nullopt; }
  process::OtherProcesses other_processes() const;
  // The processes that it holds now.
  std::vector<Pid> members() const;
  // Has `open` give perf events to each of its processes, or to the CPUs if it is not a set of processes. A second call
  // for a process must replace the events of the first. Returns a notice if a thread may have been left without.
  [[nodiscard]] std::optional<std::string> open_events(const std::function<void(const kernel::Scope&)>& open);
  // A pidfd of one that has not exited. Empty if there is none, or if the target is not a set of processes.
  Fd open_any_member() const;
  // Whether this is the command, while it is still a fork of ours.
  bool has_yet_to_exec(Pid pid) const;

 private:
  std::string description_;
  std::optional<kernel::TargetSet> pids_;
  std::optional<ChosenCgroups> cgroups_;
  Pid command_ = 0;
};

}  // namespace skewless::capture
