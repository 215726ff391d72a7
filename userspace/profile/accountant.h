#pragma once

#include <unordered_map>

#include "profile/account.h"
#include "profile/catalog.h"

namespace skewless::profile {

// Fills in an Account, all but its frames.
class Accountant {
 public:
  Accountant(const Catalog& catalog, Account& account);

  void add(const recording::Sample& sample);
  void finish();

 private:
  struct Spent {
    std::uint64_t samples = 0;
    double walking = 0;  // nanoseconds
  };

  void add_interval(const recording::Sample& sample);
  void settle_counts();
  void estimate_overhead();

  const Catalog& catalog_;
  Account& account_;
  std::unordered_map<recording::ThreadId, Spent> threads_;
  std::unordered_map<std::uint32_t, Nanos> last_tick_of_cpu_;
};

}  // namespace skewless::profile
