#include "capture/collect/tracker.h"

#include "capture/tables/trampolines.h"

namespace skewless::collect {
namespace {

// A runtime maps its jitdump as executable for no other reason than that profilers see it.
bool is_jitdump(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with("jit-") && name.ends_with(".dump");
}

}  // namespace

const std::shared_ptr<process::Thread>& Tracker::sampled_thread(Pid pid, Pid tid, Nanos time) {
  const auto& thread = processes_.thread_at(pid, tid, time);
  process::Process& process = *thread->process;
  if (!std::exchange(process.sampled_lately, true)) recently_sampled_.push_back(thread->process);
  if (!process.sampled) expect_samples(process);
  return thread;
}

void Tracker::expect_samples(process::Process& process) {
  process.sampled = true;
  processes_.update_origin(process);
  for (const auto& [start, mapping] : process.memory.current()) {
    open(process, mapping);
    parts_.listener.opened(process, mapping, false);
  }
  if (!std::exchange(process.known_target, true)) look_for_markers(process);
}

void Tracker::open(const process::Process& process, const process::Mapping& mapping) {
  process::Backing& backing = *mapping.backing;
  if (backing.looked_for || markers::Collector::is_marker_mapping(backing.path)) return;
  parts_.files.open(process, mapping);
  if (is_jitdump(backing.path)) {
    if (Fd file = open_mapped_file(process, mapping)) parts_.recorder.jitdump_mapped(process, std::move(file));
  } else if (backing.inode == 0 && backing.path.empty()) {
    backing.rule_without_file = tables::rule_without_file(process, mapping, parts_.tables.rules());
  }
}

void Tracker::look_for_markers(const process::Process& process, const process::Mapping& mapping) {
  const process::Backing& backing = *mapping.backing;
  if (!process.known_target || !markers::Collector::is_marker_mapping(backing.path)) return;
  parts_.markers.mapped(process.pid, backing.mapper != 0 ? backing.mapper : process.running_tid(), backing.path,
                        mapping.start, mapping.end);
}

void Tracker::look_for_markers(const process::Process& process) {
  for (const auto& [start, mapping] : process.memory.current()) look_for_markers(process, mapping);
}

void Tracker::began(process::Process& process) {
  parts_.listener.began(process);
  if (parts_.jit != nullptr) parts_.jit->process_seen(process.pid);
}

void Tracker::mapped(process::Process& process, const process::Mapping& mapping) {
  look_for_markers(process, mapping);
  if (!process.sampled && !parts_.listener.wants_early(mapping)) return;
  open(process, mapping);
  parts_.listener.opened(process, mapping, true);
}

void Tracker::ended(process::Process& process) {
  parts_.listener.ended(process);
  parts_.recorder.ended(process);
  parts_.markers.process_ended(process.pid);
}

void Tracker::forgotten(const process::Thread& thread) {
  parts_.recorder.forget(thread);
  parts_.listener.forgotten(thread);
}

void Tracker::forgotten(const process::Process& process) {
  parts_.listener.forgotten(process);
  parts_.recorder.forget(process);
}

void Tracker::record_resident_memory(Nanos time) {
  for (const auto& process : recently_sampled_) {
    process->sampled_lately = false;
    if (const auto resident = process->end == 0 ? process::read_resident(process->running_tid()) : std::nullopt)
      parts_.recorder.add_resident_memory(*process, time, resident->bytes);
  }
  recently_sampled_.clear();
}

}  // namespace skewless::collect
