#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <queue>
#include <vector>

#include "core/base/units.h"

namespace skewless::profile {

// Sorts events that come nearly in order, as those of several threads do. One that comes later than the window
// allows is moved to the time of the one before it.
template <typename Item>
class Reorder {
 public:
  explicit Reorder(std::function<void(const Item&)> emit) : emit_(std::move(emit)) {}

  void add(const Item& event) { pending_.push(event); }
  void release_excess() { release_down_to(kWindow); }
  void release_all() { release_down_to(0); }

 private:
  static constexpr std::size_t kWindow = 65535;
  struct Later {
    bool operator()(const Item& a, const Item& b) const { return a.time > b.time; }
  };

  void release_down_to(std::size_t size) {
    while (pending_.size() > size) {
      Item event = pending_.top();
      pending_.pop();
      latest_ = event.time = std::max(event.time, latest_);
      emit_(event);
    }
  }

  std::function<void(const Item&)> emit_;
  std::priority_queue<Item, std::vector<Item>, Later> pending_;
  Nanos latest_ = std::numeric_limits<Nanos>::min();
};

}  // namespace skewless::profile
