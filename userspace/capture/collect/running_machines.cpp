#include "capture/collect/running_machines.h"

#include <algorithm>

#include "capture/runtimes/common/interpreters.h"

namespace skewless::collect {
namespace {

// Those that a machine's threads start in, such as libc and libuv, are smaller.
constexpr std::uint64_t kLargestOtherFile = 4 * kMiB;

bool is_machine(const process::Mapping& mapping) {
  return runtimes::Interpreters::is_likely_virtual_machine(mapping.backing->path);
}

}  // namespace

void RunningMachines::prepare(const std::vector<Pid>& pids, process::FileCache& files, tables::TableStore& tables) {
  for (const Pid pid : pids) {
    const std::vector<process::Mapping> mappings = process::read_executable_mappings(pid, 0);
    const auto origin = std::ranges::any_of(mappings, is_machine) ? process::read_origin(pid, {}) : std::nullopt;
    if (!origin) continue;
    pids_.push_back(pid);
    for (const process::Mapping& mapping : mappings) {
      files.open({.pid = pid, .origin = *origin}, mapping);
      const auto& file = mapping.backing->file;
      if (file && (is_machine(mapping) || file->size <= kLargestOtherFile)) tables.request(files_.emplace_back(file));
    }
  }
  tables.wait_for_builders(2 * kSecond);
  tables.load_built();
}

void RunningMachines::publish(Tracker& tracker, tables::ProcessViews& views) {
  for (const Pid pid : std::exchange(pids_, {})) {
    process::Process* process = tracker.processes().find_running(pid);
    if (process == nullptr) continue;
    tracker.expect_samples(*process);
    views.publish_unsampled(*process);
  }
  files_.clear();
}

}  // namespace skewless::collect
