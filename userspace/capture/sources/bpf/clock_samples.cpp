#include "capture/sources/bpf/clock_samples.h"

#include <algorithm>

namespace skewless::capture {
namespace {

// The outermost frame of a timer interrupt, on x86-64 and on arm64.
bool is_interrupt_entry(std::string_view function) {
  return function.starts_with("asm_sysvec_") || function == "asm_common_interrupt" ||
         function.starts_with("asm_fred_entrypoint") || function == "el1h_64_irq" || function == "el0t_64_irq" ||
         function == "el0t_32_irq";
}

}  // namespace

ClockSamples::ClockSamples(pipeline::Pipeline& pipeline, RingReader& ring, std::size_t state_count)
    : recorder_(pipeline.recorder),
      tick_trimmer_([this](Address address) { return recorder_.name_kernel_address(address); }, is_interrupt_entry),
      states_(state_count) {
  ring.on<skl_sample>(SKL_RECORD_SAMPLE, [this](const skl_sample& sample) {
    if (sample.event != 0) return;
    sent_ += sample.number - std::exchange(states_.at(sample.record.state).last_added, sample.number);
    ++held_;
  });
  ring.on_stack(SKL_RECORD_SAMPLE, [this](FinishedStack& finished) {
    if (finished.header.event == 0) record(finished);
  });
}

void ClockSamples::record(FinishedStack& finished) {
  auto& [thread, header, sample, stack] = finished;
  --held_;
  if ((header.flags & SKL_SAMPLE_IN_TICK) != 0) stack.kernel = tick_trimmer_.above(stack.kernel);
  // The one before it may be another thread's, and still wait.
  const bool is_next = std::exchange(states_[header.record.state].last_recorded, header.number) + 1 == header.number;
  sample.follows_previous = is_next && (header.flags & SKL_SAMPLE_FOLLOWS_PREVIOUS) != 0;
  recorder_.add_sample(sample, *thread, stack, sample.time);
}

void ClockSamples::note_losses(std::size_t state, const skl_counters& counters, Nanos since, Nanos until) {
  using recording::LossKind;
  const skl_counters before = std::exchange(states_[state].noted, counters);
  const Nanos end = std::max(since, static_cast<Nanos>(counters.loss_end));
  const Nanos start = std::clamp(static_cast<Nanos>(counters.loss_start), since, end);
  recorder_.add_loss({LossKind::ring_full, start, end, counters.lost - before.lost});
  recorder_.add_loss({LossKind::waits, since, until, counters.waits_lost - before.waits_lost});
  lost_ += counters.lost - before.lost;
}

}  // namespace skewless::capture
