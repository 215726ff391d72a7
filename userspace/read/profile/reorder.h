#pragma once

#include <algorithm>
#include <deque>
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

  void add(const Item& event) {
    in_order_.empty() || event.time >= in_order_.back().time ? in_order_.push_back(event) : late_.push(event);
  }
  void release_excess() { release_down_to(kWindow); }
  void release_all() { release_down_to(0); }

 private:
  static constexpr std::size_t kWindow = 65535;
  struct Later {
    bool operator()(const Item& a, const Item& b) const { return a.time > b.time; }
  };

  void release_down_to(std::size_t size) {
    while (in_order_.size() + late_.size() > size) {
      const bool is_late = in_order_.empty() || (!late_.empty() && late_.top().time < in_order_.front().time);
      Item event = is_late ? late_.top() : in_order_.front();
      is_late ? late_.pop() : in_order_.pop_front();
      latest_ = event.time = std::max(event.time, latest_);
      emit_(event);
    }
  }

  std::function<void(const Item&)> emit_;
  std::deque<Item> in_order_;
  std::priority_queue<Item, std::vector<Item>, Later> late_;
  Nanos latest_ = std::numeric_limits<Nanos>::min();
};

}  // namespace skewless::profile
