#include "capture/kernel/machine_checks.h"

#include <sys/capability.h>
#include <sys/syscall.h>

#include <array>
#include <cstdio>
#include <filesystem>

#include "capture/kernel/perf_rights.h"
#include "capture/kernel/requirements.h"
#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/base/system.h"
#include "core/base/units.h"

namespace skewless::kernel {
namespace {

constexpr std::uint64_t kMemoryWanted = 256 * kMiB;
constexpr rlim_t kFilesWanted = 4096;

std::string first_line(const std::string& path) { return read_line(path).value_or(""); }

// Each check fails by throwing, warns through its argument, and otherwise gives what it saw.
using Warnings = std::vector<std::string>;

std::string check_kernel(Warnings& warnings) {
  const utsname system = this_machine();
  std::pair<int, int> version;
  std::sscanf(system.release, "%d.%d", &version.first, &version.second);
  if (version < std::pair(5, 15))
    warnings.push_back(
        fmt::format("Linux {} is older than 5.15, and works only if its maker has added newer BPF features. Boot a "
                    "later one if the sample below fails.",
                    system.release));
  if (may_hang_reading_user_memory())
    warnings.emplace_back(
        "This kernel can hang when BPF reads user memory, so captures go without BPF where they can. Boot 6.1.36, "
        "6.3.10 or later.");
  require_safe_ring_buffer();
  return fmt::format("Linux {} on {}, {} CPUs", system.release, system.machine, online_cpus().size());
}

std::string check_btf(Warnings&) {
  require_btf();
  return "the kernel describes its types";
}

std::string check_privileges(Warnings& warnings) {
  require_privileges();
  const auto want = [&](bool held, const char* name, const char* otherwise) {
    if (!held) warnings.push_back(fmt::format("Without {}, {}. Run with sudo, or grant it.", name, otherwise));
  };
  want(has_capability(CAP_SYS_PTRACE), "CAP_SYS_PTRACE", "the mappings of other users' processes cannot be read");
  want(has_capability(CAP_SYS_ADMIN) || has_capability(CAP_CHECKPOINT_RESTORE), "CAP_CHECKPOINT_RESTORE",
       "deleted files and the markers of attached processes are out of reach");
  return geteuid() == 0 ? "root" : "enough capabilities";
}

std::string check_lockdown(Warnings&) {
  const std::string modes = first_line("/sys/kernel/security/lockdown");
  if (contains(modes, "[confidentiality]"))
    throw BpfUnavailable("confidentiality mode keeps BPF from reading kernel memory", "Boot with lockdown=integrity.");
  if (modes.empty()) return "none is shown in /sys/kernel/security";
  return contains(modes, "[integrity]") ? "integrity mode, which allows sampling" : "off";
}

std::string check_sysctls(Warnings&) {
  require_frequency(kDefaultFrequency);
  require_perf_events();
  return fmt::format("up to {} samples a second", first_line("/proc/sys/kernel/perf_event_max_sample_rate"));
}

// With these arguments the kernel itself answers EINVAL or EFAULT, so another answer is a filter's.
bool is_filtered(long result) { return result < 0 && (errno == EPERM || errno == ENOSYS); }

std::string check_container(Warnings& warnings) {
  require_own_proc();
  const bool filtered = read_line("/proc/self/status", "Seccomp:\t") == "2";
  if (filtered && is_filtered(syscall(SYS_perf_event_open, nullptr, 0, -1, -1, -1L)))
    fail("a seccomp filter refuses perf_event_open. Allow it and bpf, as Docker's --privileged does.");
  if (filtered && is_filtered(syscall(SYS_bpf, -1, nullptr, 0)))
    throw BpfUnavailable("a seccomp filter refuses bpf", "Allow it, as Docker's --privileged does.");

  std::uint64_t memory = UINT64_MAX;
  for (std::filesystem::path group = read_line("/proc/self/cgroup", "0::").value_or("/");;
       group = group.parent_path()) {
    const std::uint64_t limit =
        std::strtoull(first_line("/sys/fs/cgroup" + (group / "memory.max").string()).c_str(), nullptr, 10);
    if (limit != 0) memory = std::min(memory, limit);
    if (!group.has_relative_path()) break;
  }
  if (memory < kMemoryWanted)
    warnings.push_back(
        fmt::format("This cgroup may use only {} MiB, BPF maps included. Raise memory.max to {} MiB or more.",
                    memory / kMiB, kMemoryWanted / kMiB));
  const rlimit files = limit_of(RLIMIT_NOFILE);
  if (files.rlim_max < kFilesWanted)
    warnings.push_back(
        fmt::format("Only {} files may be open, and each sampled library takes one. Raise 'ulimit -Hn' to {} or more.",
                    files.rlim_max, kFilesWanted));
  return in_nested_pid_namespace() ? "in a PID namespace: only its own processes can be sampled"
                                   : "no limit in the way";
}

}  // namespace

std::vector<Finding> examine_machine() {
  constexpr std::array<std::pair<const char*, std::string (*)(Warnings&)>, 6> kChecks{{
      {"kernel", check_kernel},
      {"BTF", check_btf},
      {"privileges", check_privileges},
      {"lockdown", check_lockdown},
      {"sysctls", check_sysctls},
      {"container", check_container},
  }};
  std::vector<Finding> findings;
  for (const auto& [topic, examine] : kChecks) {
    Warnings warnings;
    try {
      const std::string seen = examine(warnings);
      if (warnings.empty()) findings.push_back({topic, Verdict::ok, seen});
    } catch (const BpfUnavailable& obstacle) {
      warnings.push_back(fmt::format("Captures go without BPF: {}. {}", obstacle.cause, obstacle.remedy));
    } catch (const Error& error) {
      findings.push_back({topic, Verdict::failure, error.what()});
    }
    for (const std::string& warning : warnings) findings.push_back({topic, Verdict::warning, warning});
  }
  return findings;
}

}  // namespace skewless::kernel
