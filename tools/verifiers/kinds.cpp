#include "kinds.h"

#include "capture/features/events/feature.h"
#include "capture/features/requests/feature.h"
#include "capture/features/tasks/feature.h"

namespace skewless::verifiers {
namespace {

using EventKind = capture::EventSpec::Kind;

kernel::ConfigureFeature events_of(std::vector<capture::EventSpec> events) {
  const bool has_heap = std::ranges::count(events, EventKind::heap, &capture::EventSpec::kind) != 0;
  return capture::event_feature({.heap_interval = has_heap ? 512 * kKiB : 0}, std::move(events)).configure;
}

}  // namespace

std::vector<Kind> kinds_of_capture() {
  const kernel::SamplerSettings plain{.period = kMillisecond,
                                      .unwind = SKL_UNWIND_TABLES,
                                      .brake_share = 1.0 / 3,
                                      .ring_bytes = kMiB,
                                      .table_bytes = kMiB,
                                      .nested_pids = false};
  kernel::SamplerSettings everything = plain;
  everything.in_tick = everything.command_lines = true;
  std::vector<Kind> kinds;
  const auto add = [&](const std::string& name, const kernel::SamplerSettings& settings) -> Kind& {
    return kinds.emplace_back(Kind{name, settings});
  };

  add("the default", plain).with_readers = true;
  add("--per-task", plain).settings.per_task = true;
  add("--clock tick", plain).settings.in_tick = true;
  Kind& waits = add("--off-cpu", plain);
  waits.with_waits = waits.with_readers = true;
  waits.settings.features = {capture::task_feature().configure};
  std::vector<capture::EventSpec> all_events;
  for (const auto& [name, kind] : {std::pair{"a counter", EventKind::counter},
                                   {"a tracepoint", EventKind::tracepoint},
                                   {"system calls", EventKind::syscalls},
                                   {"calls of a function", EventKind::calls},
                                   {"--heap", EventKind::heap}}) {
    all_events.push_back({.kind = kind});
    add(name, plain).settings.features = {events_of({all_events.back()})};
  }
  everything.features = {events_of(all_events), capture::task_feature().configure,
                         capture::request_feature().configure};

  // These change every program that walks a stack.
  const auto with_everything = [&](const std::string& name) -> Kind& {
    Kind& kind = add(name, everything);
    kind.with_waits = true;
    return kind;
  };
  with_everything("everything").with_readers = true;
  with_everything("everything, without children").targets = Targets::without_children;
  with_everything("everything, in a cgroup").targets = Targets::cgroup;
  with_everything("everything, of all processes").targets = Targets::all;
  with_everything("everything, in a PID namespace").settings.nested_pids = true;
  with_everything("everything, by frame pointers").settings.unwind = SKL_UNWIND_FRAME_POINTERS;
  with_everything("everything, leaves only").settings.unwind = SKL_UNWIND_LEAF;
  with_everything("everything, by the kernel's walk").settings.unwind = SKL_UNWIND_BY_KERNEL;
  with_everything("everything, in the reduced set").settings.optional_parts = false;
  return kinds;
}

}  // namespace skewless::verifiers
