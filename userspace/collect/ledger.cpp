#include "collect/ledger.h"

#include <algorithm>

#include "base/clock.h"

namespace skewless::collect {

Ledger::Ledger(Recorder& recorder, const kernel::Sampler& sampler)
    : recorder_(recorder), sampler_(sampler), noted_(sampler.state_count()) {}

void Ledger::start() {
  taken_before_ = taken_ever();
  lost_ = 0;
  cpu_noted_ = read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

std::uint64_t Ledger::taken_ever() const {
  std::uint64_t taken = 0;
  for (std::size_t cpu = 0; cpu < noted_.size(); ++cpu) taken += sampler_.counters(cpu).taken;
  return taken;
}

std::uint64_t Ledger::taken() const { return taken_ever() - taken_before_; }

void Ledger::note_loss(recording::LossKind kind, Nanos since, Nanos until, std::uint64_t count) {
  if (count != 0) recorder_.add(recording::Loss{kind, since, until, count});
}

void Ledger::note_losses(Nanos since, Nanos until, const kernel::TaskEvents::Batch& batch) {
  using recording::LossKind;
  for (std::size_t cpu = 0; cpu < noted_.size(); ++cpu) {
    const skl_counters counters = sampler_.counters(cpu);
    const skl_counters before = std::exchange(noted_[cpu], counters);
    const Nanos end = std::max(since, static_cast<Nanos>(counters.loss_end));
    note_loss(LossKind::ring_full, std::clamp(static_cast<Nanos>(counters.loss_start), since, end), end,
              counters.lost - before.lost);
    note_loss(LossKind::waits, since, until, counters.waits_lost - before.waits_lost);
    lost_ += counters.lost - before.lost;
  }
  const std::uint64_t process_events_lost = sampler_.process_events_lost();
  note_loss(LossKind::mapping_records, since, until,
            batch.lost + process_events_lost - std::exchange(process_events_lost_, process_events_lost));
  if (batch.throttles.empty()) return;
  const auto [first, last] = std::ranges::minmax(batch.throttles);
  note_loss(LossKind::throttled, first, last, batch.throttles.size());
}

void Ledger::note_taken(Nanos time, std::uint64_t delivered) {
  std::uint64_t taken = delivered;
  for (const skl_counters& counters : noted_) taken += counters.lost;
  recorder_.add(recording::SegmentEnd{time, taken - std::exchange(taken_noted_, taken)});
}

void Ledger::note_cost(Nanos now) {
  const Nanos cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID);
  cost_.time = now;
  cost_.cpu = cpu - std::exchange(cpu_noted_, cpu);
  peak_bytes_ = std::max(peak_bytes_, process::read_resident(getpid()).value_or(process::Resident{}).private_bytes);
  cost_.memory_bytes = peak_bytes_ + sampler_.memory_bytes();
  recorder_.add(std::exchange(cost_, {}));
}

}  // namespace skewless::collect
