// The BPF programs' own counts of what they took and lost.
#pragma once

#include "capture/collect/ledger.h"
#include "capture/kernel/sampler.h"

namespace skewless::collect {

class KernelCounts {
 public:
  KernelCounts(Ledger& ledger, const kernel::Sampler& sampler)
      : ledger_(ledger), sampler_(sampler), noted_(sampler.state_count()) {}

  // Those between two drains.
  void note_losses(Nanos since, Nanos until);

  std::uint64_t taken() const;
  std::uint64_t lost() const { return lost_; }  // that have been noted

 private:
  Ledger& ledger_;
  const kernel::Sampler& sampler_;
  std::vector<skl_counters> noted_;
  std::uint64_t lost_ = 0;
  std::uint64_t process_events_lost_ = 0;
};

}  // namespace skewless::collect
