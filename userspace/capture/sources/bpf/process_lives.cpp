#include "capture/sources/bpf/process_lives.h"

#include <sys/wait.h>

#include <array>

#include "abi/process_lives.h"

namespace skewless::capture {

namespace {

struct SentCgroup {
  std::uint64_t id = 0;
  std::string path;  // empty if it was too long
};
using SentCgroups = std::array<SentCgroup, SKL_SENT_CGROUPS>;

void add_cgroup_path(std::string_view ring_record, SentCgroups& cgroups) {
  const auto sent = elf::load<skl_cgroup_path>(ring_record, 0);
  std::string path = sent.bytes == 0 ? "/" : "";
  const std::string_view names(sent.names, static_cast<std::size_t>(std::max<std::int64_t>(sent.bytes, 0)));
  for (std::size_t at = 0; at < names.size(); at = names.find('\0', at) + 1)
    path.insert(0, std::string("/") + &names[at]);
  cgroups[sent.id % cgroups.size()] = {sent.id, std::move(path)};
}

void add_process_event(std::string_view ring_record, const SentCgroups& cgroups, pipeline::Pipeline& pipeline) {
  const auto event = elf::load<skl_process_event>(ring_record, 0);
  const auto time = static_cast<Nanos>(event.record.time);
  process::Process& process =
      *pipeline.processes.thread_at(static_cast<Pid>(event.pid), static_cast<Pid>(event.tid), time)->process;
  const int status = event.wait_status;
  if (status < 0)
    process.command = process::split_command(ring_record.substr(sizeof event, event.command_bytes));
  else
    process.exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  const SentCgroup& cgroup = cgroups[event.cgroup % cgroups.size()];
  if (cgroup.id == event.cgroup) pipeline.processes.set_cgroup(process, {cgroup.path});
  // Under cgroup v1, every process is in the root of version 2.
  if (status < 0 && (cgroup.id != event.cgroup || cgroup.path.size() <= 1)) pipeline.processes.read_cgroup(process);
  pipeline.recorder.changed(process);
}

}  // namespace

void follow_process_lives(const BpfParts& parts) {
  const auto cgroups = std::make_shared<SentCgroups>();
  parts.ring.on_bytes(SKL_RECORD_CGROUP_PATH,
                      [cgroups](std::string_view record) { add_cgroup_path(record, *cgroups); });
  parts.ring.on_bytes(SKL_RECORD_PROCESS, [cgroups, &pipeline = parts.pipeline](std::string_view record) {
    add_process_event(record, *cgroups, pipeline);
  });
}

}  // namespace skewless::capture
