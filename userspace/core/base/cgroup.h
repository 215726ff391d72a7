// Where a process runs: its cgroup, and the service and container which that stands for.
#pragma once

#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace skewless {

// What is unknown, or does not apply, is empty. The order in `fields()` is part of the recording's format.
struct Cgroup {
  std::string path;  // as in /proc/PID/cgroup
  std::string unit;  // systemd's innermost
  std::string container_id;
  std::string container;  // its name
  std::string pod;
  std::string pod_namespace;

  // All that the path alone tells.
  static Cgroup at(std::string path);
  // Its name, or else the start of its id. Empty outside a container.
  std::string container_name() const;
  // That, or under Kubernetes "NAMESPACE/POD/NAME".
  std::string container_title() const;
  // Forgets what `other` does not share.
  void keep_common(const Cgroup& other);

  bool operator==(const Cgroup&) const = default;
  auto fields() { return std::tie(path, unit, container_id, container, pod, pod_namespace); }
};

// What --cgroup, --unit and --container ask for.
struct CgroupChoice {
  std::vector<std::string> paths;
  std::vector<std::string> units;
  std::vector<std::string> containers;

  bool empty() const { return paths.empty() && units.empty() && containers.empty(); }
  // Whether it is one of them, or lies below one.
  bool holds(const Cgroup& cgroup) const;
  // A choice for each of its words.
  std::vector<CgroupChoice> parts() const;
  std::string text() const;  // "container shop, unit nginx"
};

}  // namespace skewless
