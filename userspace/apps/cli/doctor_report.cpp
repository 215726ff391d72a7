#include "apps/cli/doctor.h"

#include <bpf/libbpf.h>
#include <zlib.h>

#include "capture/kernel/requirements.h"
#include "capture/kernel/script_readers.h"
#include "capture/runtimes/common/kinds.h"
#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/base/system.h"

namespace skewless::cli::doctor {

using kernel::Finding;
using kernel::Verdict;

namespace {

std::string value_in(const std::string& path, const std::string& start = "") {
  return read_line(path, start).value_or("?");
}

std::string kernel_options(const std::string& release) {
  std::string text(kMiB, '\0');
  int size = 0;
  for (const std::string& path : {std::string("/proc/config.gz"), "/boot/config-" + release}) {
    const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "re"), gzclose);
    if (file && size <= 0) size = gzread(file.get(), text.data(), kMiB);
  }
  if (size <= 0) return "neither /proc nor /boot has the kernel's configuration";
  text.resize(static_cast<std::size_t>(size));
  std::string options;
  for (const char* name : {"BPF_SYSCALL", "BPF_JIT", "BPF_EVENTS", "DEBUG_INFO_BTF", "UPROBE_EVENTS", "HZ",
                           "HIGH_RES_TIMERS", "NO_HZ_FULL", "PREEMPT_RT", "UNWINDER_ORC", "HARDENED_USERCOPY"})
    options += fmt::format("{}={} ", name, line_after(text, fmt::format("CONFIG_{}=", name)).value_or("n"));
  return options;
}

std::string kernel_settings() {
  std::string settings;
  for (const std::string name : {"kernel/perf_event_paranoid", "kernel/perf_event_mlock_kb", "kernel/kptr_restrict",
                                 "kernel/yama/ptrace_scope", "net/core/bpf_jit_enable", "net/core/bpf_jit_harden"})
    settings += fmt::format("{}={} ", base_name(name), value_in("/proc/sys/" + name));
  return settings;
}

}  // namespace

std::vector<Finding> describe_machine() {
  const utsname system = this_machine();
  const auto fact = [](const char* topic, std::string text) { return Finding{topic, Verdict::ok, std::move(text)}; };
  return {
      fact("skewless", fmt::format("{}, with libbpf {}", SKEWLESS_VERSION, libbpf_version_string())),
      fact("system", value_in("/etc/os-release", "PRETTY_NAME=")),
      fact("uname", fmt::format("{} {} {}", system.release, system.version, system.machine)),
      fact("CPU",
           fmt::format("{}, pages of {} bytes, clock source {}", value_in("/proc/cpuinfo", "model name\t: "),
                       getpagesize(), value_in("/sys/devices/system/clocksource/clocksource0/current_clocksource"))),
      fact("built with", kernel_options(system.release)),
      fact("settings", kernel_settings()),
  };
}

std::vector<Finding> try_script_readers() {
  try {
    kernel::require_bpf();
    kernel::Sampler sampler({.period = kMillisecond,
                             .unwind = SKL_UNWIND_TABLES,
                             .ring_bytes = kMiB,
                             .table_bytes = SKL_WORDS_PER_PAGE * sizeof(__u32)});
    kernel::ScriptReaders readers(sampler);
    std::vector<Finding> findings;
    for (std::uint32_t number = 0; const runtimes::InterpreterKind* kind : runtimes::kInterpreterKinds) {
      std::size_t size = 0;
      const auto* object = static_cast<const char*>(kind->object(&size));
      const bool loaded = readers.load(number++, {object, size});
      findings.push_back({kind->command, loaded ? Verdict::ok : Verdict::warning,
                          loaded ? "its reader loads" : "its reader does not load. SKEWLESS_BPF_LOG=1 shows why."});
    }
    return findings;
  } catch (const Error& error) {
    return {{"readers", Verdict::warning, error.what()}};
  }
}

}  // namespace skewless::cli::doctor
