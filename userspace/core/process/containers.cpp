#include "core/process/containers.h"

#include <pwd.h>
#include <rapidjson/document.h>

#include <filesystem>

#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/base/target_files.h"

namespace skewless::process {
namespace {

using rapidjson::Value;

constexpr std::size_t kLargestFile = 16 * kMiB;
constexpr std::size_t kLongestName = 256;
constexpr std::size_t kMostEntries = 10'000;
constexpr std::size_t kIdDigits = 64;

// Null if the file is missing, too large or no JSON.
rapidjson::Document read_json(const std::string& path, const std::optional<User>& owner = std::nullopt) {
  rapidjson::Document document;
  const Fd file = open_as_target(path, -1, owner);
  if (const std::uint64_t size = file ? file_size(file.get()) : 0; size != 0 && size <= kLargestFile)
    document.Parse<rapidjson::kParseIterativeFlag>(read_at(file.get(), 0, size).c_str());
  return document;
}

const Value& member(const Value& object, const char* key) {
  static const Value absent;
  if (!object.IsObject()) return absent;
  const auto found = object.FindMember(key);
  return found == object.MemberEnd() ? absent : found->value;
}

std::string_view text_of(const Value& value) { return value.IsString() ? value.GetString() : ""; }

std::vector<std::string> entries_of(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code unreadable;
  for (std::filesystem::directory_iterator entry(folder, unreadable), end; entry != end && names.size() < kMostEntries;
       entry.increment(unreadable))
    names.push_back(entry->path().filename());
  return names;
}

bool set_names(Cgroup& cgroup, std::string_view name, std::string_view pod = "", std::string_view pod_namespace = "") {
  if (name.empty()) return false;
  cgroup.container = name.substr(0, kLongestName);
  cgroup.pod = pod.substr(0, kLongestName);
  cgroup.pod_namespace = pod_namespace.substr(0, kLongestName);
  return true;
}

// The kubelet's labels, which Docker keeps as labels and CRI-O as annotations.
bool from_kubelet_labels(Cgroup& cgroup, const Value& labels) {
  return set_names(cgroup, text_of(member(labels, "io.kubernetes.container.name")),
                   text_of(member(labels, "io.kubernetes.pod.name")),
                   text_of(member(labels, "io.kubernetes.pod.namespace")));
}

// POD_NAMESPACE_CONTAINER-ID.log, where a name that would be too long loses the end of its id.
bool from_kubelet_links(Cgroup& cgroup, const std::string& root) {
  constexpr std::size_t kFewestDigits = 6;
  for (const std::string& link : entries_of(root + "/var/log/containers")) {
    const std::string_view name = std::string_view(link).substr(0, link.rfind(".log"));
    const std::size_t dash = name.rfind('-'), first = name.find('_'), second = name.find('_', first + 1);
    if (dash == std::string_view::npos || second > dash || name.size() - dash <= kFewestDigits ||
        !cgroup.container_id.starts_with(name.substr(dash + 1)))
      continue;
    return set_names(cgroup, name.substr(second + 1, dash - second - 1), name.substr(0, first),
                     name.substr(first + 1, second - first - 1));
  }
  return false;
}

bool from_containerd(Cgroup& cgroup, const std::string& root) {
  for (const char* state : {"/run/containerd", "/run/k3s/containerd"}) {
    const std::string tasks = root + state + "/io.containerd.runtime.v2.task";
    for (const std::string& space : entries_of(tasks)) {
      const auto bundle = read_json(fmt::format("{}/{}/{}/config.json", tasks, space, cgroup.container_id));
      const auto note = [&](const char* key) { return text_of(member(member(bundle, "annotations"), key)); };
      // The kubelet calls the container that only holds a pod's namespaces POD.
      const bool is_sandbox = note("io.kubernetes.cri.container-type") == "sandbox";
      if (set_names(cgroup, is_sandbox ? "POD" : note("io.kubernetes.cri.container-name"),
                    note("io.kubernetes.cri.sandbox-name"), note("io.kubernetes.cri.sandbox-namespace")) ||
          set_names(cgroup, note("nerdctl/name")))
        return true;
    }
  }
  return false;
}

bool from_docker(Cgroup& cgroup, const std::string& data, const std::optional<User>& owner = std::nullopt) {
  const auto config = read_json(fmt::format("{}/containers/{}/config.v2.json", data, cgroup.container_id), owner);
  std::string_view name = text_of(member(config, "Name"));
  take_prefix(name, {"/"});
  return from_kubelet_labels(cgroup, member(member(config, "Config"), "Labels")) || set_names(cgroup, name);
}

// The store that podman and CRI-O share.
bool from_storage(Cgroup& cgroup, const std::string& storage, const std::optional<User>& owner = std::nullopt) {
  for (const char* driver : {"overlay", "vfs", "btrfs", "zfs"}) {
    const std::string folder = fmt::format("{}/{}-containers/", storage, driver);
    const auto bundle = read_json(folder + cgroup.container_id + "/userdata/config.json", owner);
    if (from_kubelet_labels(cgroup, member(bundle, "annotations"))) return true;
    for (const char* name : {"containers.json", "volatile-containers.json"}) {
      const auto list = read_json(folder + name, owner);
      if (!list.IsArray()) continue;
      for (const Value& entry : list.GetArray()) {
        const Value& names = member(entry, "names");
        if (text_of(member(entry, "id")) == cgroup.container_id && names.IsArray() && !names.Empty())
          return set_names(cgroup, text_of(names[0]));
      }
    }
  }
  return false;
}

// Rootless containers lie in their user's slice, and their files are read with that user's rights.
bool from_home(Cgroup& cgroup, const std::string& root) {
  std::string_view rest = cgroup.path;
  if (!take_prefix(rest, {"/user.slice/user-"})) return false;
  const auto uid = parse_number<uid_t>(rest.substr(0, rest.find(".slice")));
  const passwd* entry = uid ? getpwuid(*uid) : nullptr;
  if (entry == nullptr) return false;
  const User owner{.uid = *uid, .gid = entry->pw_gid};
  const std::string data = root + entry->pw_dir + "/.local/share";
  return from_docker(cgroup, data + "/docker", owner) || from_storage(cgroup, data + "/containers/storage", owner);
}

// Without an engine above it, runc takes any word for an id, and its cgroup may be called anything.
bool from_runc(Cgroup& cgroup, const std::string& root) {
  for (const std::string& id : entries_of(root + "/run/runc")) {
    if (id.size() == kIdDigits) continue;  // an engine's
    const auto state = read_json(fmt::format("{}/run/runc/{}/state.json", root, id));
    for (const char* hierarchy : {"", "pids"}) {
      const std::string_view folder = text_of(member(member(state, "cgroup_paths"), hierarchy));
      std::string_view path = folder;
      if (!take_prefix(path, {"/sys/fs/cgroup/unified/", "/sys/fs/cgroup/pids/", "/sys/fs/cgroup/"}) || path.empty() ||
          !(cgroup.path + "/").starts_with(fmt::format("/{}/", path)))
        continue;
      cgroup.container_id = id;
      return set_names(cgroup, id);
    }
  }
  return false;
}

}  // namespace

bool name_container(Cgroup& cgroup, const std::string& root) {
  if (!cgroup.container.empty()) return true;
  if (cgroup.container_id.empty()) return from_runc(cgroup, root);
  const auto docker = read_json(root + "/etc/docker/daemon.json");
  const std::string_view data = text_of(member(docker, "data-root"));
  return from_containerd(cgroup, root) || from_kubelet_links(cgroup, root) ||
         from_docker(cgroup, root + std::string(data.empty() ? "/var/lib/docker" : data)) ||
         from_docker(cgroup, root + "/var/snap/docker/common/var-lib-docker") ||
         from_storage(cgroup, root + "/var/lib/containers/storage") ||
         from_storage(cgroup, root + "/run/containers/storage") || from_home(cgroup, root);
}

}  // namespace skewless::process
