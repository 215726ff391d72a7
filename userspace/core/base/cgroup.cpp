#include "core/base/cgroup.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/strings.h"

namespace skewless {
namespace {

constexpr std::size_t kShortContainerId = 12;  // as docker ps and podman ps show it
constexpr std::size_t kContainerIdDigits = 64;

std::vector<std::string_view> cgroup_names(std::string_view path) {
  std::vector<std::string_view> names;
  while (!path.empty()) {
    const std::size_t length = std::min(path.find('/'), path.size());
    if (length != 0) names.push_back(path.substr(0, length));
    path.remove_prefix(std::min(length + 1, path.size()));
  }
  return names;
}

// systemd puts an underscore before a name that could be taken for one of the kernel's files.
std::string_view unit_called(std::string_view name) {
  take_prefix(name, {"_"});
  const std::string_view kind = name.substr(std::min(name.rfind('.'), name.size()));
  constexpr std::string_view kKinds[] = {".service", ".scope", ".socket", ".mount", ".swap", ".slice"};
  return std::ranges::count(kKinds, kind) != 0 ? name : "";
}

// The id stands alone, or after the runtime's name: docker-ID.scope, libpod-ID, SLICE:cri-containerd:ID.
std::string_view container_id_in(std::string_view name) {
  name = without_suffix(name, ".scope");
  const std::string_view id = name.substr(name.find_last_not_of("0123456789abcdef") + 1);
  const std::string_view runtime = name.substr(0, name.size() - id.size());
  const bool is_monitor = runtime.ends_with("conmon-");  // it runs beside the container
  return id.size() == kContainerIdDigits && !is_monitor ? id : "";
}

bool is_below(std::string_view path, std::string_view wanted) {
  take_prefix(wanted, {"/sys/fs/cgroup/unified", "/sys/fs/cgroup"});
  const auto names = cgroup_names(path), first = cgroup_names(wanted);
  return !path.empty() && std::ranges::mismatch(first, names).in1 == first.end();
}

bool is_in_unit(const Cgroup& cgroup, const std::string& wanted) {
  return std::ranges::any_of(cgroup_names(cgroup.path), [&](std::string_view name) {
    const std::string_view unit = unit_called(name);
    return !unit.empty() && (unit == wanted || unit == wanted + ".service");
  });
}

bool is_in_container(const Cgroup& cgroup, std::string_view wanted) {
  take_prefix(wanted, {"docker://", "containerd://", "cri-o://", "/"});  // as kubectl and docker inspect print them
  if (wanted.empty()) return false;
  if (wanted == cgroup.container || wanted == cgroup.container_id) return true;
  if (wanted.size() >= kShortContainerId && cgroup.container_id.starts_with(wanted)) return true;
  const std::string pod = cgroup.pod_namespace + "/" + cgroup.pod;
  return !cgroup.pod.empty() && (wanted == cgroup.pod || wanted == pod || wanted == pod + "/" + cgroup.container ||
                                 wanted == cgroup.pod + "/" + cgroup.container);
}

}  // namespace

Cgroup Cgroup::at(std::string path) {
  Cgroup cgroup{.path = std::move(path)};
  for (std::string_view name : cgroup_names(cgroup.path)) {
    if (const std::string_view unit = unit_called(name); !unit.empty() && !unit.ends_with(".slice")) cgroup.unit = unit;
    if (const std::string_view id = container_id_in(name); !id.empty()) {
      cgroup.container_id = id;
      cgroup.container.clear();
    } else if (take_prefix(name, {"lxc.payload."})) {
      cgroup.container_id = cgroup.container = name;
    }
  }
  return cgroup;
}

std::string Cgroup::container_name() const {
  return container.empty() ? container_id.substr(0, kShortContainerId) : container;
}

std::string Cgroup::container_title() const {
  return pod.empty() ? container_name() : fmt::format("{}/{}/{}", pod_namespace, pod, container_name());
}

void Cgroup::keep_common(const Cgroup& other) {
  for (const auto field :
       {&Cgroup::path, &Cgroup::unit, &Cgroup::container_id, &Cgroup::container, &Cgroup::pod, &Cgroup::pod_namespace})
    if (this->*field != other.*field) (this->*field).clear();
}

bool CgroupChoice::holds(const Cgroup& cgroup) const {
  return std::ranges::any_of(paths, [&](const std::string& path) { return is_below(cgroup.path, path); }) ||
         std::ranges::any_of(units, [&](const std::string& unit) { return is_in_unit(cgroup, unit); }) ||
         std::ranges::any_of(containers, [&](const std::string& name) { return is_in_container(cgroup, name); });
}

std::vector<CgroupChoice> CgroupChoice::parts() const {
  std::vector<CgroupChoice> parts;
  for (const auto kind : {&CgroupChoice::containers, &CgroupChoice::units, &CgroupChoice::paths})
    for (const std::string& word : this->*kind) parts.emplace_back().*kind = {word};
  return parts;
}

std::string CgroupChoice::text() const {
  std::vector<std::string> words;
  for (const std::string& name : containers) words.push_back("container " + name);
  for (const std::string& name : units) words.push_back("unit " + name);
  for (const std::string& name : paths) words.push_back("cgroup " + name);
  return fmt::format("{}", fmt::join(words, ", "));
}

}  // namespace skewless
