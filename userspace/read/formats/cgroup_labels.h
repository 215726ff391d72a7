#pragma once

#include <algorithm>
#include <vector>

#include "core/recording/records.h"

namespace skewless::formats {

// What pprof and Pyroscope are told of a cgroup, the most useful first. A user's own label of the same name stays.
inline std::vector<recording::Label> cgroup_labels(const Cgroup& cgroup, const std::vector<recording::Label>& own) {
  std::vector<recording::Label> labels{{"container", cgroup.container_name()}, {"unit", cgroup.unit},
                                       {"namespace", cgroup.pod_namespace},    {"pod", cgroup.pod},
                                       {"container_id", cgroup.container_id},  {"cgroup", cgroup.path}};
  std::erase_if(labels, [&](const recording::Label& label) {
    return label.value.empty() || std::ranges::count(own, label.key, &recording::Label::key) != 0;
  });
  return labels;
}

}  // namespace skewless::formats
