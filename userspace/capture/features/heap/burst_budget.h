// When probes may be in place, so that their traps stay within a budget however often they are hit.
//
// Time earns credit, and traps spend it. While there is credit to spare, everything is watched. Once it runs low, only
// frees are, so that the blocks of the burst's last moments are followed too. If frees alone are cheap enough, the
// credit comes back and no free is ever missed. Otherwise it runs out, and nothing is watched until the next burst.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/base/units.h"

namespace skewless::capture {

class BurstBudget {
 public:
  enum class Phase : std::uint8_t { resting, following, sampling };

  struct Rules {
    double share = 0;  // of the time
    // The credit with which a burst begins. The first is lent, so it is small, and it takes time to reach the largest.
    Nanos first_burst = 0;
    Nanos largest_burst = 0;
    bool follows = false;
  };

  explicit BurstBudget(const Rules& rules) : rules_(rules), credit_(rules.first_burst) { begin_burst(); }

  Phase phase() const { return phase_; }
  // Until then, the phase cannot be over unless it is `resting`.
  Nanos safe_time() const { return std::max<Nanos>(credit_ - (phase_ == Phase::sampling ? reserve_ : 0), 0); }

  // `elapsed` has passed, of which the probes have taken `spent`.
  void advance(Nanos elapsed, Nanos spent) {
    age_ += elapsed;
    credit_ = std::min(credit_ + earned_in(elapsed) - spent, std::max(earned_in(kLongestSaving), 2 * next_burst_));
    followed_ = phase_ == Phase::following ? followed_ + elapsed : 0;
    if (phase_ == Phase::sampling && credit_ <= reserve_) phase_ = Phase::following;
    if (phase_ == Phase::following && credit_ >= reserve_ + rules_.first_burst / 2) phase_ = Phase::sampling;
    if (phase_ == Phase::following && (credit_ <= 0 || followed_ > kLongestFollowing)) phase_ = Phase::resting;
    if (phase_ == Phase::resting && credit_ >= next_burst_) begin_burst();
  }

 private:
  // What is saved carries an unbroken watch through a short storm.
  static constexpr Nanos kLongestSaving = 10 * kSecond;
  // Frees that take nearly all of the budget would leave no time to sample.
  static constexpr Nanos kLongestFollowing = kSecond;
  // Growth shows only if a capture has many bursts, however short it is.
  static constexpr Nanos kLeastBursts = 16;

  Nanos earned_in(Nanos time) const { return static_cast<Nanos>(static_cast<double>(time) * rules_.share); }

  void begin_burst() {
    phase_ = Phase::sampling;
    reserve_ = rules_.follows ? std::min(credit_, rules_.largest_burst) / 4 : 0;
    // The bursts vary so as not to keep step with the program.
    const Nanos usual = std::clamp(earned_in(age_) / kLeastBursts, rules_.first_burst, rules_.largest_burst);
    next_burst_ = usual - usual * (++bursts_ * 37 % 100) / 300;
  }

  Rules rules_;
  Phase phase_{};
  Nanos credit_;
  Nanos reserve_ = 0;
  Nanos next_burst_ = 0;
  Nanos age_ = 0;
  Nanos followed_ = 0;
  std::int64_t bursts_ = 0;
};

}  // namespace skewless::capture
