#include "capture/features/events/tracefs.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include <algorithm>
#include <sstream>

#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/base/units.h"

namespace skewless::capture {
namespace {

Fd mounted_tracefs() {
  for (const char* path : {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"}) {
    Fd root(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct statfs system {};
    if (root && fstatfs(root.get(), &system) == 0 && system.f_type == TRACEFS_MAGIC) return root;
  }
  return {};
}

Fd detached_tracefs() {
  const Fd context(static_cast<int>(syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC)));
  if (!context || syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) return {};
  return Fd(static_cast<int>(syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY)));
}

}  // namespace

Tracefs::Tracefs() : root_(mounted_tracefs()) {
  if (!root_) root_ = detached_tracefs();
  if (root_) return;
  if (errno == ENODEV) fail("cannot list tracepoints: this kernel has no tracefs. Use one with CONFIG_FTRACE.");
  fail_to("list tracepoints", errno, "Run with sudo, or mount a tracefs that you may read on /sys/kernel/tracing.");
}

std::optional<std::uint64_t> Tracefs::id_of(const std::string& name) const {
  const std::size_t colon = name.find(':');
  if (colon == std::string::npos || name.find_first_of("/.") != std::string::npos) return std::nullopt;
  const auto text = read_line(
      fmt::format("{}/events/{}/{}/id", path_of_fd(root_.get()), name.substr(0, colon), name.substr(colon + 1)));
  if (!text && errno == EACCES) fail_to("look up the tracepoint " + name, errno, "Run with sudo.");
  return parse_number<std::uint64_t>(text.value_or(""));
}

std::vector<std::string> Tracefs::names() const {
  const auto text = read_file(path_of_fd(root_.get()) + "/available_events", 16 * kMiB);
  if (!text) fail_to("list tracepoints", errno, "Run with sudo.");
  std::vector<std::string> names;
  std::istringstream lines(*text);
  for (std::string name; lines >> name;) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

}  // namespace skewless::capture
