// Putting records in the order of their times. perf writes one CPU's buffer after another's.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/units.h"

namespace skewless::importing {

// From a first pass over the records: for each block of them, the earliest time in it or after it.
class Horizons {
 public:
  static constexpr std::uint64_t kBlockRecords = 256;

  void add(Nanos time) {
    if (records_++ % kBlockRecords == 0) earliest_.push_back(time);
    earliest_.back() = std::min(earliest_.back(), time);
  }
  void finish() {
    for (std::size_t block = earliest_.size(); block-- > 1;)
      earliest_[block - 1] = std::min(earliest_[block - 1], earliest_[block]);
  }
  // Of the records from this one on, none is earlier.
  Nanos at(std::uint64_t record) const { return record < records_ ? earliest_[record / kBlockRecords] : INT64_MAX; }

 private:
  std::uint64_t records_ = 0;
  std::vector<Nanos> earliest_;
};

// Holds a record until no earlier one can come, or until too many are held. Those of one time keep their order.
class TimeOrder {
 public:
  static constexpr std::size_t kMostHeldBytes = 96 * kMiB;

  TimeOrder(const Horizons& horizons, std::function<void(std::string_view)> deliver)
      : horizons_(horizons), deliver_(std::move(deliver)) {}

  // Takes every record that `horizons` has seen. One without a time is only counted.
  void add(std::optional<Nanos> time, std::string_view record) {
    if (time) {
      held_.emplace_hint(held_.end(), *time, record);
      held_bytes_ += record.size() + kBytesOfEntry;
    }
    deliver_until(horizons_.at(++records_));
  }
  void finish() { deliver_until(INT64_MAX); }

 private:
  static constexpr std::size_t kBytesOfEntry = 96;

  void deliver_until(Nanos time) {
    while (!held_.empty() && (held_.begin()->first <= time || held_bytes_ > kMostHeldBytes)) {
      const auto entry = held_.extract(held_.begin());
      held_bytes_ -= entry.mapped().size() + kBytesOfEntry;
      deliver_(entry.mapped());
    }
  }

  const Horizons& horizons_;
  std::function<void(std::string_view)> deliver_;
  std::multimap<Nanos, std::string> held_;
  std::size_t held_bytes_ = 0;
  std::uint64_t records_ = 0;
};

}  // namespace skewless::importing
