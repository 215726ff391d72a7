#include "pipeline/replay.h"

#include "support/shell.h"

namespace skewless::test {

constexpr Address kProgramBase = 0x5500'0000'0000, kLibraryBase = 0x7f00'0000'0000;

Replay::Replay(Room room)
    : first_program(workload("chain"), kProgramBase),
      second_program(workload("shares"), kProgramBase),
      plugin_a(workload("plugin_a.so"), kLibraryBase),
      plugin_b(workload("plugin_b.so"), kLibraryBase),
      first_start(first_program.inside_entry_point()),
      second_start(second_program.inside_entry_point()),
      not_yet_owned_(std::make_unique<ScriptedKernel>(room)),
      kernel(*not_yet_owned_),
      collector_(std::move(not_yet_owned_)) {
  collector_.start(*interval_);
}

void Replay::run(Nanos time, Nanos step) {
  for (const Nanos end = kernel.now() + time; kernel.now() < end;) {
    kernel.pass(std::min(step, end - kernel.now()));
    collector_.run_once(-1, 0);
  }
}

std::unique_ptr<Interval> Replay::cut() {
  collector_.cut();
  std::unique_ptr<Interval> ended = std::exchange(interval_, std::make_unique<Interval>());
  collector_.continue_into(*interval_);
  return ended;
}

std::unique_ptr<Interval> Replay::finish() {
  collector_.stop();
  collector_.finish();
  return std::move(interval_);
}

std::size_t open_descriptors() { return process::list_ids("/proc/self/fd").size(); }

}  // namespace skewless::test
