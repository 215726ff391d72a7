#include "capture/sources/bpf/attached_vms.h"

#include <algorithm>

#include "capture/runtimes/common/recognize.h"

namespace skewless::capture {
namespace {

// The libraries that a machine calls, such as libc, libstdc++ and libuv, have less.
constexpr std::uint64_t kMostOtherCodeBytes = 4 * kMiB;

bool is_vm(const process::Mapping& mapping) { return runtimes::is_likely_virtual_machine(mapping.backing->path); }

}  // namespace

void AttachedVms::prepare(const std::vector<Pid>& pids, pipeline::Pipeline& pipeline) {
  for (const Pid pid : pids) {
    const std::vector<process::Mapping> mappings = process::read_executable_mappings(pid, 0);
    const auto origin = std::ranges::any_of(mappings, is_vm) ? process::read_origin(pid, {}) : std::nullopt;
    if (!origin) continue;
    pids_.push_back(pid);
    for (const process::Mapping& mapping : mappings) {
      pipeline.host.open({.pid = pid, .origin = *origin}, mapping);
      const auto& file = mapping.backing->file;
      if (file && (is_vm(mapping) || mapping.end - mapping.start <= kMostOtherCodeBytes))
        pipeline.tables.request(files_.emplace_back(file));
    }
  }
  pipeline.tables.wait_for_builders(2 * kSecond);
  pipeline.tables.load_built(now());
}

void AttachedVms::publish(pipeline::Pipeline& pipeline, ProcessViews& views) {
  for (const Pid pid : std::exchange(pids_, {})) {
    process::Process* process = pipeline.processes.find_running(pid);
    if (process == nullptr) continue;
    pipeline.expect_samples(*process);
    views.publish_unsampled(*process);
  }
  files_.clear();
}

}  // namespace skewless::capture
