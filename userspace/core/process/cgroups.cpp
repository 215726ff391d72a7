#include "core/process/cgroups.h"

#include <filesystem>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/process/containers.h"
#include "core/process/procfs.h"

namespace skewless::process {

CgroupPath read_cgroup(Pid tid) {
  // Lines of "NUMBER:CONTROLLERS:PATH".
  const std::string lines = "\n" + read_file(fmt::format("/proc/{}/cgroup", tid)).value_or("");
  const auto path_after = [&](std::string_view label) -> std::string {
    const std::size_t found = lines.rfind(label);
    if (found == std::string::npos) return "";
    const std::size_t start = found + label.size() - 1;
    return std::string(without_suffix(lines.substr(start, lines.find('\n', start) - start), kDeletedMark));
  };
  CgroupPath path{path_after("\n0::/")};
  for (const char* label : {":name=systemd:/", ":pids:/"})
    if (std::string other = path_after(label); path.text.size() <= 1 && other.size() > path.text.size())
      path = {other, other != "/"};
  return path;
}

const std::shared_ptr<KnownCgroup>& Cgroups::at(const CgroupPath& path) {
  std::shared_ptr<KnownCgroup>& known = by_path_[path.text];
  if (!known) known = std::make_shared<KnownCgroup>(KnownCgroup{Cgroup::at(path.text), path.is_version_1});
  return known;
}

const Cgroup& Cgroups::describe(KnownCgroup& known) {
  constexpr Nanos kTimeForEachSpent = 100;
  Cgroup& cgroup = known.cgroup;
  if (!cgroup.container.empty() || cgroup.path == "/") return cgroup;
  const Nanos start = now();
  if (start < known.next_look || paid_until_ - start > kTimeForEachSpent * longest_look_) return cgroup;
  // From a container that shares the host's pids, the host's files are those of its first process.
  std::error_code denied;
  if (!name_container(cgroup) && !std::filesystem::equivalent("/", "/proc/1/root", denied) && !denied)
    name_container(cgroup, "/proc/1/root");
  known.next_look = start + std::exchange(known.look_interval, 2 * known.look_interval);
  paid_until_ = std::max(paid_until_, start) + kTimeForEachSpent * (now() - start);
  return cgroup;
}

void Cgroups::forget_unused() {
  std::erase_if(by_path_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

}  // namespace skewless::process
