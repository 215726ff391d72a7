#include "core/pipeline/pipeline.h"

#include "core/jit/formats.h"
#include "core/tables/trampolines.h"

namespace skewless::pipeline {

// The kernel tells of a process's cgroup only as it calls exec or exits.
constexpr Nanos kCgroupCheckInterval = 10 * kSecond;

Pipeline::Pipeline(process::Host& machine, process::OtherProcesses others, std::span<std::uint32_t> table_words,
                   std::span<skl_rule> rules)
    : own_rules_(rules.empty() ? SKL_MAX_RULES : 0),
      host(machine),
      tables(table_words, rules.empty() ? own_rules_ : rules),
      recorder(host),
      processes(host, others) {
  processes.add_observer(*this);
}

void Pipeline::add(Hooks& hooks) {
  hooks_.push_back(&hooks);
  processes.add_observer(hooks);
}

void Pipeline::read_targets(const std::vector<Pid>& pids, Nanos since) {
  processes.read_all_again(since);
  for (const Pid pid : pids) {
    if (processes.find_running(pid) == nullptr) processes.read(pid, since);
    if (const process::Process* process = processes.find_running(pid); process != nullptr && process->known_target)
      for (Hooks* each : hooks_) each->target_found(*process);
  }
}

const std::shared_ptr<process::Thread>& Pipeline::sampled_thread(Pid pid, Pid tid, Nanos time) {
  const auto& thread = processes.thread_at(pid, tid, time);
  process::Process& process = *thread->process;
  if (!std::exchange(process.sampled_lately, true)) recently_sampled_.push_back(thread->process);
  if (!process.sampled) expect_samples(process);
  return thread;
}

void Pipeline::expect_samples(process::Process& process) {
  process.sampled = true;
  processes.update_origin(process);
  // One that has only now become a target has moved.
  if ((process.cgroup_time == 0 || !process.known_target) && processes.read_cgroup(process)) recorder.changed(process);
  for (const auto& [start, mapping] : process.memory.current()) {
    open(process, mapping);
    for (Hooks* each : hooks_) each->opened(process, mapping, false);
  }
  if (std::exchange(process.known_target, true)) return;
  for (Hooks* each : hooks_) each->target_found(process);
}

void Pipeline::open(const process::Process& process, const process::Mapping& mapping) {
  process::Backing& backing = *mapping.backing;
  if (backing.looked_for) return;
  host.open(process, mapping);
  if (host.kind() != process::Host::Kind::live) return;
  // Any program may read the clock, and Go does so on a stack whose copy would lack the callers.
  if (backing.file && backing.file->is_vdso) tables.request(backing.file);
  if (jit::is_jitdump(backing.path)) {
    if (Fd file = open_mapped_file(process, mapping)) recorder.jitdump_mapped(process, std::move(file));
  } else if (backing.inode == 0 && backing.path.empty()) {
    backing.rule_without_file = tables::rule_without_file(process, mapping, tables);
  }
}

void Pipeline::mapped(const process::Process& process, const process::Mapping& mapping) {
  const auto wants_it = [&](const Hooks* each) { return each->wants_early(mapping); };
  if (!process.sampled && std::ranges::none_of(hooks_, wants_it)) return;
  open(process, mapping);
  for (Hooks* each : hooks_) each->opened(process, mapping, true);
}

void Pipeline::look_for_code(const process::Process& process, Address pc, Nanos time) {
  if (process.end == 0 && time - process.read_time > kSecond && process.memory.find(pc, time) == nullptr &&
      host.kind() == process::Host::Kind::live)
    processes.read(process.pid, time);
}

void Pipeline::advance(Nanos now) {
  tables.load_built(now);
  waiting.advance(now);
}

void Pipeline::forget_before(Nanos time) {
  processes.forget_before(time);
  tables.forget_unused(host.now());
  host.files.forget_unused();
  host.cgroups.forget_unused();
}

void Pipeline::record_resident_memory(Nanos time) {
  for (const auto& process : recently_sampled_) {
    process->sampled_lately = false;
    const bool has_moved = time - process->cgroup_time > kCgroupCheckInterval && processes.read_cgroup(*process);
    if (has_moved || recorder.lacks_container_name(*process)) recorder.changed(*process);
    if (const auto resident = process->end == 0 ? process::read_resident(process->running_tid()) : std::nullopt)
      recorder.add_resident_memory(*process, time, resident->bytes);
  }
  recently_sampled_.clear();
}

void Pipeline::tell(std::string notice) {
  recorder.add(recording::Notice{notice});
  news.push_back(std::move(notice));
}

}  // namespace skewless::pipeline
