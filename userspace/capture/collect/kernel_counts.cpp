#include "capture/collect/kernel_counts.h"

#include <algorithm>

namespace skewless::collect {

std::uint64_t KernelCounts::taken() const {
  std::uint64_t taken = 0;
  for (std::size_t cpu = 0; cpu < noted_.size(); ++cpu) taken += sampler_.counters(cpu).taken;
  return taken;
}

void KernelCounts::note_losses(Nanos since, Nanos until) {
  using recording::LossKind;
  for (std::size_t cpu = 0; cpu < noted_.size(); ++cpu) {
    const skl_counters counters = sampler_.counters(cpu);
    const skl_counters before = std::exchange(noted_[cpu], counters);
    const Nanos end = std::max(since, static_cast<Nanos>(counters.loss_end));
    ledger_.note_loss(LossKind::ring_full, std::clamp(static_cast<Nanos>(counters.loss_start), since, end), end,
                      counters.lost - before.lost);
    ledger_.note_loss(LossKind::waits, since, until, counters.waits_lost - before.waits_lost);
    lost_ += counters.lost - before.lost;
  }
  const std::uint64_t process_events_lost = sampler_.process_events_lost();
  ledger_.note_loss(LossKind::mapping_records, since, until,
                    process_events_lost - std::exchange(process_events_lost_, process_events_lost));
}

}  // namespace skewless::collect
