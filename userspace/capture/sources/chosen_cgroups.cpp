#include "capture/sources/chosen_cgroups.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>
#include <set>

#include "abi/process_lives.h"
#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/text.h"

namespace skewless::capture {
namespace {

Fd open_cgroup(const std::string& path) {
  Fd directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct statfs system {};
  return directory && fstatfs(directory.get(), &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC
             ? std::move(directory)
             : Fd();
}

// Cgroups come and go meanwhile, so each is listed by itself.
void for_each_cgroup(const std::string& top, const std::function<void(const std::string&)>& visit) {
  for (std::vector<std::string> pending{top}; !pending.empty();) {
    const std::string directory = std::move(pending.back());
    pending.pop_back();
    visit(directory);
    std::error_code gone;
    for (std::filesystem::directory_iterator entry(directory, gone), end; entry != end; entry.increment(gone))
      if (entry->is_directory(gone)) pending.push_back(entry->path());
  }
}

ino_t cgroup_id(const Fd& directory) {
  struct stat status {};
  fstat(directory.get(), &status);
  return status.st_ino;
}

}  // namespace

ChosenCgroups::ChosenCgroups(const CgroupChoice& choice)
    : choice_(choice), mount_(open_cgroup("/sys/fs/cgroup") ? "/sys/fs/cgroup" : "/sys/fs/cgroup/unified") {
  Found found = find();
  if (!found.missing.empty()) fail_to_find(found.missing.front());
  if (found.has_too_many)
    fail("cannot select more than {} cgroups. Give one that holds them, or --all.", SKL_MAX_TARGET_CGROUPS);
  directories_ = std::move(found.directories);
}

void ChosenCgroups::describe_all() {
  std::vector<std::shared_ptr<process::KnownCgroup>> all;
  for_each_cgroup(mount_, [&](const std::string& directory) {
    if (directory != mount_) cgroups_.describe(*all.emplace_back(cgroups_.at({directory.substr(mount_.size())})));
  });
  all_ = std::move(all);
  cgroups_.forget_unused();
}

ChosenCgroups::Found ChosenCgroups::find() {
  last_look_ = now();
  if (!choice_.units.empty() || !choice_.containers.empty()) describe_all();
  Found found;
  std::set<std::string> paths;  // with a final slash, so that those below one come right after it
  for (const CgroupChoice& part : choice_.parts()) {
    bool is_there = false;
    const auto add = [&](const std::string& directory) {
      std::error_code gone;
      const std::string path = std::filesystem::canonical(directory, gone);
      if (gone || !open_cgroup(path)) return;
      paths.insert(path + "/");
      is_there = true;
    };
    // A directory, or a path as /proc/PID/cgroup and systemd give it.
    for (const std::string& path : part.paths)
      for (const std::string& prefix : {std::string(), mount_ + "/"})
        if (!is_there) add(prefix + path);
    for (const auto& known : all_)
      if (part.paths.empty() && part.holds(known->cgroup)) add(mount_ + known->cgroup.path);
    if (!is_there) found.missing.push_back(part);
  }
  for (const std::string& path : paths) {
    if (!found.directories.empty() && path.starts_with(found.directories.rbegin()->first)) continue;
    found.has_too_many = found.directories.size() == SKL_MAX_TARGET_CGROUPS;
    if (found.has_too_many) break;
    if (Fd directory = open_cgroup(path)) found.directories.emplace(path, std::move(directory));
  }
  // Looking takes a thousandth of the time, or a hundredth while one is awaited.
  const Nanos interval = std::max(500 * kMillisecond, 1000 * (now() - last_look_));
  next_look_ = last_look_ + std::min(interval, 30 * kSecond) / (found.missing.empty() ? 1 : 10);
  return found;
}

void ChosenCgroups::fail_to_find(const CgroupChoice& part) {
  constexpr std::size_t kMostListed = 20;
  if (!part.paths.empty())
    fail("cannot select {}: no such cgroup v2 directory. Give one under /sys/fs/cgroup, as /proc/PID/cgroup shows.",
         part.paths.front());
  if (!open_cgroup(mount_)) fail("cannot select {}: cgroup v2 is not mounted. Give its processes to -p.", part.text());
  if (!part.units.empty())
    fail("cannot select {}: no running unit has that name. 'systemctl --state=running' lists them.", part.text());
  std::set<std::string> titles;
  for (const auto& known : all_)
    if (titles.size() < kMostListed) titles.insert(printable(known->cgroup.container_title()));
  titles.erase("");
  fail("cannot select {}: no running container has that name, or an id that begins so. Give a name or 12 digits; {}.",
       part.text(), titles.empty() ? "none was found" : fmt::format("those found include {}", fmt::join(titles, ", ")));
}

std::optional<std::string> ChosenCgroups::look_again() {
  if (now() < next_look_) return std::nullopt;
  const Nanos looked_before = last_look_;
  Found found = find();
  const auto is_new = [&](const auto& entry) {
    const auto known = directories_.find(entry.first);
    return known == directories_.end() || cgroup_id(known->second) != cgroup_id(entry.second);
  };
  if (std::ranges::none_of(found.directories, is_new)) return std::nullopt;
  directories_ = std::move(found.directories);
  return fmt::format("The target, {}, has a new cgroup, as after a restart. Up to {:.1f} s of its start are missing.{}",
                     choice_.text(), to_seconds(now() - looked_before),
                     found.has_too_many ? fmt::format(" Only {} are sampled.", SKL_MAX_TARGET_CGROUPS) : "");
}

std::vector<int> ChosenCgroups::fds() const {
  std::vector<int> fds;
  fds.reserve(directories_.size());
  for (const auto& [path, directory] : directories_) fds.push_back(directory.get());
  return fds;
}

// A process that is missed here, as its cgroup comes or goes, is read at its first sample.
std::vector<Pid> ChosenCgroups::members() const {
  std::vector<Pid> pids;
  for (const int top : fds())
    for_each_cgroup(path_of_fd(top), [&](const std::string& directory) {
      std::ifstream list(directory + "/cgroup.procs");
      for (Pid pid = 0; list >> pid;)
        if (pid != 0) pids.push_back(pid);
    });
  return pids;
}

}  // namespace skewless::capture
