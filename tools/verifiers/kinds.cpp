#include "kinds.h"

namespace skewless::verifiers {
namespace {

using EventKind = kernel::EventSpec::Kind;

void add_event(kernel::SamplerSettings& settings, EventKind kind) {
  settings.events.events.push_back({.kind = kind});
  if (kind == EventKind::heap) settings.events.heap_interval = 512 * kKiB;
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
  everything.off_cpu = everything.in_tick = everything.command_lines = true;
  std::vector<Kind> kinds;
  const auto add = [&](const std::string& name, const kernel::SamplerSettings& settings) -> Kind& {
    return kinds.emplace_back(Kind{name, settings});
  };

  add("the default", plain).with_readers = true;
  add("--per-task", plain).settings.per_task = true;
  kernel::SamplerSettings& tick = add("--clock tick", plain).settings;
  tick.in_tick = true;
  tick.on_timer = false;
  Kind& waits = add("--off-cpu", plain);
  waits.settings.off_cpu = waits.with_readers = true;
  for (const auto& [name, kind] : {std::pair{"a counter", EventKind::counter},
                                   {"a tracepoint", EventKind::tracepoint},
                                   {"system calls", EventKind::syscalls},
                                   {"calls of a function", EventKind::calls},
                                   {"--heap", EventKind::heap}}) {
    add_event(add(name, plain).settings, kind);
    add_event(everything, kind);
  }

  // These change every program that walks a stack.
  add("everything", everything).with_readers = true;
  add("everything, without children", everything).targets = Targets::without_children;
  add("everything, in a cgroup", everything).targets = Targets::cgroup;
  add("everything, of all processes", everything).targets = Targets::all;
  add("everything, in a PID namespace", everything).settings.nested_pids = true;
  add("everything, by frame pointers", everything).settings.unwind = SKL_UNWIND_FRAME_POINTERS;
  add("everything, leaves only", everything).settings.unwind = SKL_UNWIND_LEAF;
  add("everything, by the kernel's walk", everything).settings.unwind = SKL_UNWIND_BY_KERNEL;
  add("everything, in the reduced set", everything).settings.optional_parts = false;
  return kinds;
}

}  // namespace skewless::verifiers
