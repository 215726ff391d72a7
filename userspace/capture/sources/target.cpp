#include "capture/sources/target.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

namespace skewless::capture {
namespace {

struct Offspring {
  std::vector<Pid> threads, children;  // sorted

  bool includes(const Offspring& other) const {
    return std::ranges::includes(threads, other.threads) && std::ranges::includes(children, other.children);
  }
};

Offspring offspring_of(Pid pid, bool with_children) {
  Offspring found{.threads = process::list_threads(pid)};
  if (with_children)
    for (const Pid tid : found.threads)
      std::ranges::copy(process::list_children(pid, tid), std::back_inserter(found.children));
  std::ranges::sort(found.threads);
  std::ranges::sort(found.children);
  return found;
}

}  // namespace

std::vector<Pid> processes_called(const std::string& name) {
  constexpr std::size_t kLongestKernelName = 15;
  std::vector<Pid> pids = process::list_ids("/proc");
  std::erase_if(pids, [&](Pid pid) {
    const auto task = process::read_task(pid, pid);
    return pid == getpid() || !task || task->name != name.substr(0, std::max(kLongestKernelName, task->name.size()));
  });
  if (pids.empty()) fail("cannot attach to '{}': no process has that name. Find it with ps or pgrep.", name);
  return pids;
}

Target Target::command(Pid pid, std::string description, bool with_children) {
  Target target;
  target.description_ = std::move(description);
  target.pids_.emplace(with_children).add(pid, SKL_TARGET_AFTER_EXEC);
  target.command_ = pid;
  return target;
}

Target Target::processes(const std::vector<Pid>& pids, bool with_children) {
  Target target;
  target.description_ = fmt::format("pid {}", fmt::join(pids, ","));
  target.pids_.emplace(with_children);
  for (const Pid pid : pids) {
    const Pid owner = process::process_of_thread(pid);
    if (owner == 0) fail("cannot attach to {}: no such process. Check the pid with ps or pgrep.", pid);
    if (owner != pid) fail("cannot attach to {}: that is a thread. Give its process, {}.", pid, owner);
    target.pids_->add(pid, SKL_TARGET);
  }
  return target;
}

Target Target::cgroups(const CgroupChoice& choice) {
  Target target;
  target.description_ = (choice.units.empty() && choice.containers.empty() ? "" : "cgroup of ") + choice.text();
  target.cgroups_.emplace(choice);
  return target;
}

Target Target::everything() {
  Target target;
  target.description_ = "all processes";
  return target;
}

void Target::add_descendants() {
  if (!pids_ || !pids_->follows_children() || has_yet_to_exec(command_)) return;
  // A process may fork between being listed and being added, so only a pass that adds nothing is the last.
  for (bool added = true; std::exchange(added, false);) {
    std::multimap<Pid, Pid> children;
    std::vector<Pid> parents;
    for (const Pid pid : process::list_ids("/proc")) {
      if (pids_->contains(pid)) {
        parents.push_back(pid);
      } else if (const auto task = process::read_task(pid, pid); task && pid != getpid()) {
        children.emplace(task->parent, pid);
      }
    }
    for (std::size_t next = 0; next < parents.size(); ++next) {
      for (auto [child, end] = children.equal_range(parents[next]); child != end; ++child) {
        pids_->add(child->second, SKL_TARGET);
        parents.push_back(child->second);
        added = true;
      }
    }
  }
}

void Target::replace_cgroup_by_members() {
  const std::vector<Pid> pids = members();
  if (pids.empty())
    fail(
        "cannot sample {}: it is empty, and without BPF this machine can follow only processes that run already. "
        "Start them first.",
        description_);
  cgroups_.reset();
  pids_.emplace(true);
  for (const Pid pid : pids)
    if (pid != getpid()) pids_->add(pid, SKL_TARGET);
}

void Target::set_member(Pid pid, bool is_member) {
  if (pids_) pids_->add(pid, is_member ? SKL_TARGET : SKL_NOT_TARGET);
}

// Nothing tells whether a thread or a child that began while the events were opened has inherited them, and it must not
// get a second set. So they are opened anew until none has begun.
std::optional<std::string> Target::open_events(const std::function<void(const kernel::Scope&)>& open) {
  constexpr int kMostTries = 8;
  if (!pids_) {
    open({.cgroups = cgroup_fds()});
    return std::nullopt;
  }
  const bool with_children = pids_->follows_children();
  std::vector<Pid> queue = members();
  std::set<Pid> queued(queue.begin(), queue.end());
  std::optional<std::string> notice;
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const Pid pid = queue[next];
    Offspring before, after = offspring_of(pid, with_children);
    for (int tries = 0; tries < kMostTries && (tries == 0 || !before.includes(after)); ++tries) {
      before = after;
      open({.process = pid, .threads = before.threads, .with_children = with_children});
      after = offspring_of(pid, with_children);
    }
    if (!before.includes(after))
      notice = fmt::format(
          "Process {} kept starting threads or processes while its clocks were opened, so a few may not be sampled. "
          "The BPF engine misses none, without --per-task.",
          pid);
    for (const Pid child : before.children) {
      if (child == getpid() || !queued.insert(child).second) continue;
      pids_->add(child, SKL_TARGET);
      queue.push_back(child);
    }
  }
  return notice;
}

process::OtherProcesses Target::other_processes() const {
  if (pids_)
    return pids_->follows_children() ? process::OtherProcesses::ignore : process::OtherProcesses::ignore_even_children;
  return cgroups_ ? process::OtherProcesses::may_be_targets : process::OtherProcesses::are_targets;
}

Fd Target::open_any_member() const {
  for (const Pid pid : pids_ ? members() : std::vector<Pid>()) {
    Fd process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
    pollfd exit{process.get(), POLLIN};
    if (process && poll(&exit, 1, 0) == 0) return process;
  }
  return {};
}

bool Target::has_yet_to_exec(Pid pid) const {
  std::error_code gone;
  return command_ != 0 && pid == command_ &&
         std::filesystem::equivalent(fmt::format("/proc/{}/exe", pid), "/proc/self/exe", gone);
}

std::vector<Pid> Target::members() const {
  if (cgroups_) return cgroups_->members();
  std::vector<Pid> pids = process::list_ids("/proc");
  if (pids_) std::erase_if(pids, [this](Pid pid) { return !pids_->contains(pid); });
  return pids;
}

}  // namespace skewless::capture
