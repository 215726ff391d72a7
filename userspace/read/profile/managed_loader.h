// What managed code allocates. Under a watch in bursts a sample stands for a part of the pauses too, in which a program
// that the bursts hold up allocates more. Where its runtime counts all that it allocates, that tells how much more.
#pragma once

#include <map>

#include "core/base/text.h"
#include "read/profile/heap_watches.h"

namespace skewless::profile {

class ManagedLoader {
 public:
  ManagedLoader(const Catalog& catalog, const HeapWatches& watches, Profile& profile);

  void add(const recording::HeapClass& named) { class_names_[named.id] = printable(named.name); }
  // Without a tally, the filters have left it out.
  void add(const recording::HeapBlock& block, std::optional<std::uint32_t> tally);
  // Adds the blocks to the profile's timeline, and fills in Heap::classes.
  void finish();

 private:
  // Between the first and the last reading of a runtime's count.
  struct Counted {
    TimeSpan span{0, 0};
    std::uint64_t first = 0, last = 0;
    std::size_t readings = 0;
    double in_bursts = 0, in_pauses = 0;  // by the samples
    double held_up = 0;                   // `in_pauses`, each times its burst's hold-up

    // By how much of that they fall short of the count.
    double shortfall() const;
  };

  const Catalog& catalog_;
  const HeapWatches& watches_;
  Profile& profile_;
  std::map<std::uint32_t, std::string> class_names_;
  std::map<recording::ProcessId, Counted> counted_;
  Timeline unscaled_;  // each block's `size` has its class too, as recorded
};

}  // namespace skewless::profile
