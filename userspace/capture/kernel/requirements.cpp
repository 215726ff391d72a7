#include "capture/kernel/requirements.h"

#include <sys/capability.h>
#include <sys/stat.h>

#include <array>
#include <boost/algorithm/string.hpp>
#include <cstdio>
#include <filesystem>
#include <set>

#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/base/system.h"
#include "core/base/units.h"

namespace skewless::kernel {
namespace {

// The kernel never runs a CPU clock faster.
constexpr std::uint32_t kFastestClock = 100'000;
constexpr int kMostCpus = 8192;

// The kernel gives the first namespace of each kind a fixed inode number.
bool is_nested(const char* link, ino_t first) {
  struct stat status {};
  return stat(link, &status) == 0 && status.st_ino != first;
}

// Of uname -r and uname -v. Debian's release stays at 6.1.0-N; its version ends in "Debian 6.1.27-1 (date)".
std::array<int, 3> upstream_version(std::string_view release, std::string_view version) {
  constexpr std::string_view kDebian = "Debian ";
  const std::size_t debian = version.find(kDebian);
  const std::string real(debian == std::string_view::npos ? release : version.substr(debian + kDebian.size()));
  int major = 0, minor = 0, patch = 0;
  std::sscanf(real.c_str(), "%d.%d.%d", &major, &minor, &patch);
  return {major, minor, patch};
}

bool holds_for_this_kernel(bool (*condition)(std::string_view release, std::string_view version)) {
  const utsname system = this_machine();
  const char* assumed = std::getenv("SKEWLESS_ASSUME_KERNEL");
  return condition(system.release, system.version) || (assumed != nullptr && condition(assumed, assumed));
}

std::vector<int> listed_cpus(const char* path) {
  const auto list = read_file(path);
  if (!list) fail("cannot list the CPUs: {} is missing. Mount /sys.", path);
  return parse_cpu_list(*list);
}

}  // namespace

bool has_capability(cap_value_t capability) {
  const std::unique_ptr<std::remove_pointer_t<cap_t>, int (*)(void*)> ours(cap_get_proc(), cap_free);
  cap_flag_value_t value = CAP_CLEAR;
  cap_get_flag(ours.get(), capability, CAP_EFFECTIVE, &value);
  return value == CAP_SET;
}

void require_privileges() {
  const bool administrator = has_capability(CAP_SYS_ADMIN);
  const bool bpf = administrator || has_capability(CAP_BPF);
  const bool perfmon = administrator || has_capability(CAP_PERFMON);
  if (!bpf || !perfmon)
    throw BpfUnavailable("permission denied",
                         fmt::format("Run with sudo, or grant {}.",
                                     bpf ? "CAP_PERFMON" : (perfmon ? "CAP_BPF" : "CAP_BPF and CAP_PERFMON")));
  if (is_nested("/proc/self/ns/user", 0xEFFFFFFD))
    throw BpfUnavailable("permission denied, because root in a user namespace may not use BPF",
                         "Run with sudo on the host.");
}

void require_btf() {
  if (read_at(open_regular("/sys/kernel/btf/vmlinux").get(), 0, 2).size() != 2)
    throw BpfUnavailable("this kernel shows no BTF in /sys/kernel/btf/vmlinux",
                         "Mount /sys, or boot a kernel of 5.15 or later built with CONFIG_DEBUG_INFO_BTF.");
}

void require_safe_ring_buffer() {
  if (holds_for_this_kernel(may_hang_in_ring_buffer))
    throw BpfUnavailable("this PREEMPT_RT kernel can deadlock on the lock of BPF's ring buffer",
                         "Upgrade to 6.12 or later.");
}

void require_bpf() {
  require_privileges();
  require_btf();
  require_safe_ring_buffer();
}

void require_own_proc() {
  std::error_code absent;
  if (std::filesystem::read_symlink("/proc/self", absent) != std::to_string(getpid()))
    fail("cannot sample: /proc does not show this PID namespace. Mount it again, as 'unshare --mount-proc' does.");
}

void require_descriptors() {
  const rlim_t wanted = 80 + 2 * online_cpus().size();
  const rlimit files = limit_of(RLIMIT_NOFILE);
  if (files.rlim_max < wanted)
    fail("cannot sample: the limit on open files is {}, and a capture needs {}. Raise it (ulimit -Hn).", files.rlim_max,
         wanted);
}

void require_frequency(std::uint32_t hertz) {
  const std::string text = read_file("/proc/sys/kernel/perf_event_max_sample_rate").value_or("");
  if (text.empty()) fail("cannot sample: this kernel has no perf events. Boot one built with CONFIG_PERF_EVENTS.");
  const auto limit = std::min<unsigned long>(std::stoul(text), kFastestClock);
  if (hertz > limit)
    fail("cannot sample at {} Hz: the kernel's limit is {} Hz (kernel.perf_event_max_sample_rate). Lower -F{}.", hertz,
         limit, hertz > kFastestClock ? "" : ", or raise that setting");
}

bool may_hang_reading_user_memory(std::string_view release, std::string_view version) {
  const auto [major, minor, patch] = upstream_version(release, version);
  if (major == 5) return minor == 19;
  return major == 6 && (minor == 0 || (minor == 1 && patch < 36) || minor == 2 || (minor == 3 && patch < 10));
}

bool may_hang_reading_user_memory() { return holds_for_this_kernel(may_hang_reading_user_memory); }

bool may_kill_by_return_probe() {
  return holds_for_this_kernel([](std::string_view release, std::string_view version) {
    return upstream_version(release, version) >= std::array{6, 11, 0} &&
           upstream_version(release, version) < std::array{6, 14, 0};
  });
}

bool lacks_safe_uprobe_sessions() {
  return holds_for_this_kernel([](std::string_view release, std::string_view version) {
    return upstream_version(release, version) < std::array{6, 14, 0};
  });
}

// Commit 8b62645b09f8 made that lock one that never sleeps.
bool may_hang_in_ring_buffer(std::string_view release, std::string_view version) {
  return contains(version, "PREEMPT_RT") && upstream_version(release, version) < std::array{6, 12, 0};
}

bool is_assumed_older_than(int major, int minor) {
  const char* assumed = std::getenv("SKEWLESS_ASSUME_KERNEL");
  return assumed != nullptr && upstream_version(assumed, "") < std::array{major, minor, 0};
}

std::vector<int> parse_cpu_list(std::string_view list) {
  std::set<int> cpus;
  const auto number = [](const std::string& text) { return parse_number<int>(boost::trim_copy(text)).value_or(-1); };
  std::vector<std::string> ranges;
  for (const std::string& range : boost::split(ranges, list, boost::is_any_of(","))) {
    const std::size_t dash = range.find('-');
    const int first = number(range.substr(0, dash));
    const int last = dash == std::string::npos ? first : number(range.substr(dash + 1));
    if (first < 0 || first > last || last >= kMostCpus)
      fail_usage("'{}' is not a list of CPUs. Write it like 0-3,8.", list);
    for (int cpu = first; cpu <= last; ++cpu) cpus.insert(cpu);
  }
  return {cpus.begin(), cpus.end()};
}

std::vector<int> online_cpus() { return listed_cpus("/sys/devices/system/cpu/online"); }

std::vector<int> present_cpus() { return listed_cpus("/sys/devices/system/cpu/present"); }

bool in_nested_pid_namespace() { return is_nested("/proc/self/ns/pid", 0xEFFFFFFC); }

}  // namespace skewless::kernel
