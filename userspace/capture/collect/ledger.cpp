#include "capture/collect/ledger.h"

#include <algorithm>

#include "core/base/clock.h"

namespace skewless::collect {

void Ledger::start() { cpu_noted_ = read_clock(CLOCK_PROCESS_CPUTIME_ID); }

void Ledger::note_loss(recording::LossKind kind, Nanos since, Nanos until, std::uint64_t count) {
  if (count != 0) recorder_.add(recording::Loss{kind, since, until, count});
}

void Ledger::note_throttles(std::span<const Nanos> times) {
  if (times.empty()) return;
  const auto [first, last] = std::ranges::minmax(times);
  note_loss(recording::LossKind::throttled, first, last, times.size());
}

void Ledger::note_taken(Nanos time, std::uint64_t taken) {
  recorder_.add(recording::SegmentEnd{time, taken - std::exchange(taken_noted_, taken)});
}

void Ledger::note_cost(Nanos now, std::size_t kernel_bytes) {
  const Nanos cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID);
  cost_.time = now;
  cost_.cpu = cpu - std::exchange(cpu_noted_, cpu);
  peak_bytes_ = std::max(peak_bytes_, process::read_resident(getpid()).value_or(process::Resident{}).private_bytes);
  cost_.memory_bytes = peak_bytes_ + kernel_bytes;
  recorder_.add(std::exchange(cost_, {}));
}

}  // namespace skewless::collect
