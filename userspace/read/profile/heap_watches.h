// When probes saw the heaps of a recording's processes. A process that had the library instead was seen throughout.
#pragma once

#include <map>
#include <vector>

#include "read/profile/catalog.h"

namespace skewless::profile {

class HeapWatches {
 public:
  static constexpr Nanos kForever = std::numeric_limits<Nanos>::max();

  explicit HeapWatches(const Catalog& catalog);

  // Until when the free of a block that a probe saw at this time would have been seen.
  Nanos followed_until(recording::ProcessId process, Nanos time) const;
  // How much time this moment of a watch stands for. A long watch may hold other loads than the pauses beside it, so a
  // pause is shared between the edges of the two watches around it.
  double stretch(recording::ProcessId process, recording::Watched what, Nanos time) const;
  struct Burst {
    std::size_t number = 0;
    double hold_up = 0;  // the probes' time in it, over the rest
  };
  Burst burst_at(recording::ProcessId process, recording::Watched what, Nanos time) const;
  // Each time that frees ceased to be watched.
  std::multimap<Nanos, recording::ProcessId> cuts() const;
  HeapCoverage coverage() const;

  // Bursts may hold a program up, so that it allocates less in them than between them.
  struct HoldUp {
    double most = 1;           // by this factor, if it did nothing else in them
    double memory_growth = 0;  // in bytes a second: the lesser of those in the two halves of the watch
  };
  HoldUp hold_up(recording::ProcessId process) const;

 private:
  struct Span {
    Nanos start = 0;
    Nanos end = 0;
    Nanos next = 0;  // the start of the one after it, or the end of its process or of the capture
    bool is_cut = false;
    Nanos spent = 0;
    Nanos pause_before = 0;  // the parts of them that it stands for
    Nanos pause_after = 0;
  };
  // The last that begins by then, or else the first.
  const Span* span_at(recording::ProcessId process, recording::Watched what, Nanos time) const;

  const Catalog& catalog_;
  std::map<std::pair<recording::ProcessId, recording::Watched>, std::vector<Span>> spans_;  // in order
};

}  // namespace skewless::profile
