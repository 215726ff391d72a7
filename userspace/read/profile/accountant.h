#pragma once

#include <unordered_map>

#include "core/base/id_map.h"
#include "read/profile/account.h"
#include "read/profile/catalog.h"
#include "read/profile/run_time_check.h"
#include "read/profile/segment_check.h"

namespace skewless::profile {

// Fills in an Account, all but its frames.
class Accountant {
 public:
  Accountant(const Catalog& catalog, const Event& chosen, Account& account);

  // These take all that is stored, also from before a flight recorder's window.
  void begin_segment() { end_segment(true); }
  void check(const recording::Sample& sample);
  void check(const recording::Loss& loss);
  void check(const recording::SegmentEnd& end) { segments_[0].add_kernel_count(end.taken); }
  void check(const recording::EventCount& count);

  // What is within the window.
  void add(const recording::Sample& sample);
  void finish();

 private:
  struct Spent {
    std::uint64_t samples = 0;
    std::uint64_t periods = 0;
    double walking = 0;  // nanoseconds
  };
  struct Tick {
    Nanos time = 0;
    std::uint32_t periods = 1;
  };

  void end_segment(bool in_good_order);
  void add_interval(const recording::Sample& sample);
  void note_rate_changes();
  void settle_counts(EventAccount& event);
  void check_run_times();
  void estimate_overhead();

  const Catalog& catalog_;
  Account& account_;
  std::unordered_map<recording::ThreadId, Spent> threads_;
  IdMap<std::uint64_t, Tick> last_tick_of_cpu_;
  // By the number of the event.
  std::vector<EventAccount> events_;
  std::vector<SegmentCheck> segments_;
  RunTimeCheck run_times_;
  std::uint64_t lost_ever_ = 0;
};

}  // namespace skewless::profile
