#include "capture/kernel/uprobes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "capture/kernel/perf_event.h"
#include "capture/kernel/requirements.h"
#include "core/base/files.h"
#include "core/base/strings.h"

namespace skewless::kernel {
namespace {

// BPF_TRACE_UPROBE_SESSION and its part of bpf_attr, which are newer than the headers that we build with.
constexpr __u32 kUprobeSession = 57;
struct SessionLink {
  __u32 program = 0;
  __u32 target = 0;
  __u32 attach_type = kUprobeSession;
  __u32 link_flags = 0;
  const char* path = nullptr;
  const __u64* offsets = nullptr;
  const __u64* semaphores = nullptr;
  const __u64* cookies = nullptr;
  __u32 count = 0;
  __u32 flags = 0;
  __u32 pid = 0;
  __u32 unused = 0;
};

Fd link_session(int program, const std::string& path, std::span<const Uprobe> probes, Pid pid) {
  std::vector<__u64> offsets, cookies;
  for (const Uprobe& probe : probes) {
    offsets.push_back(probe.offset);
    cookies.push_back(probe.cookie);
  }
  SessionLink link{.program = static_cast<__u32>(program),
                   .path = path.c_str(),
                   .offsets = offsets.data(),
                   .cookies = cookies.data(),
                   .count = static_cast<__u32>(probes.size()),
                   .pid = static_cast<__u32>(pid)};
  return Fd(static_cast<int>(syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof link)));
}

// The program runs on every CPU and thread, whichever its event is for, and while that is disabled. The link holds it.
Fd link_event(int program, const std::string& path, const Uprobe& probe, Pid pid) {
  const auto type = parse_number<std::uint32_t>(read_line("/sys/bus/event_source/devices/uprobe/type").value_or(""));
  perf_event_attr attributes = sampled_event(type.value_or(~0U), probe.is_on_return ? 1 : 0, 1);
  attributes.uprobe_path = reinterpret_cast<__u64>(path.c_str());
  attributes.probe_offset = probe.offset;
  const Fd event = pid != 0 ? open_event(attributes, pid, -1) : open_event(attributes, -1, online_cpus().front());
  bpf_link_create_opts options{.sz = sizeof options};
  options.perf_event.bpf_cookie = probe.cookie;
  return Fd(event ? bpf_link_create(program, event.get(), BPF_PERF_EVENT, &options) : -1);
}

}  // namespace

bool has_uprobe_sessions() {
  static const bool has = !lacks_safe_uprobe_sessions();
  return has;
}

void prepare_for_uprobes(bpf_program* program) {
  if (bpf_program__type(program) == BPF_PROG_TYPE_KPROBE && has_uprobe_sessions())
    bpf_program__set_expected_attach_type(program, static_cast<bpf_attach_type>(kUprobeSession));
}

std::vector<Fd> attach_uprobes(int program, int file, std::span<const Uprobe> probes, Pid pid) {
  const std::string path = path_of_fd(file);
  std::vector<Fd> links;
  if (has_uprobe_sessions()) {
    if (Fd link = link_session(program, path, probes, pid)) links.push_back(std::move(link));
    return links;
  }
  for (const Uprobe& probe : probes)
    if (!links.emplace_back(link_event(program, path, probe, pid))) return {};
  return links;
}

}  // namespace skewless::kernel
