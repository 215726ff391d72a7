// Checks each segment's samples and losses against the kernel's own count, so that a missing chunk cannot go unseen.
#pragma once

#include <cstdint>
#include <optional>

namespace skewless::profile {

class SegmentCheck {
 public:
  void add_samples(std::uint64_t recorded_or_lost) { found_ += recorded_or_lost; }
  void add_kernel_count(std::uint64_t taken) { taken_ = taken_.value_or(0) + taken; }

  // `in_good_order` is false for the last segment of a recording that was not finished.
  void end_segment(bool in_good_order) {
    if (taken_) {
      has_counts_ = true;
      missing_ += static_cast<std::int64_t>(*taken_ - found_);
      wrong_ += *taken_ != found_ ? 1U : 0U;
    } else if (in_good_order && found_ > 0) {
      ++uncounted_;
    }
    found_ = 0;
    taken_.reset();
  }

  // Samples that the kernel took, less those found.
  std::int64_t missing() const { return missing_; }
  // Recordings of the first release have no counts at all.
  std::uint64_t damaged_segments() const { return wrong_ + (has_counts_ ? uncounted_ : 0); }

 private:
  std::uint64_t found_ = 0;
  std::optional<std::uint64_t> taken_;
  bool has_counts_ = false;
  std::int64_t missing_ = 0;
  std::uint64_t wrong_ = 0;
  std::uint64_t uncounted_ = 0;
};

}  // namespace skewless::profile
