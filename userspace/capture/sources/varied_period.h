// Keeping a clock out of step with work that has a rhythm of its own.
#pragma once

#include <random>
#include <vector>

#include "core/base/units.h"

namespace skewless::capture {

// A fixed period meets rhythmic work at a phase that creeps by their difference, so some rhythm always gets samples
// from only a part of its cycle. This one is drawn anew again and again, 3 to 9% to either side of the mean, which also
// keeps it away from the round value that the mean is usually near. The side is the one that brings the number of ticks
// back to what the mean would have given, so each tick can stand for the mean.
class VariedPeriod {
 public:
  // For a clock that starts at `time`.
  VariedPeriod(Nanos mean, Nanos time, unsigned seed = std::random_device()());

  Nanos period() const { return period_; }
  // Gives whether period() has changed. The clock must then begin it at once.
  bool redraw(Nanos time);

 private:
  void draw(bool shorter);

  Nanos mean_;
  Nanos period_ = 0;
  Nanos since_;
  Nanos behind_ = 0;  // the time that no tick has stood for
  std::mt19937 random_;
};

// The kernel ends a sleep up to 50 microseconds early at any timer interrupt, ours too. A loop that works and sleeps
// then falls into step with a clock, and hides between its ticks. It cannot do so with several slower clocks at once.
// Those hide a missed tick, so a CPU's timer is split only while its threads run in short bursts.
class TimerSplit {
 public:
  // The mean periods of the clocks that together tick once in `interval`.
  std::vector<Nanos> periods(Nanos interval) const;
  // Takes the counts of a CPU's samples so far, and of those that followed a switch. Gives whether it splits or joins.
  bool update(std::uint64_t samples, std::uint64_t after_switch);

 private:
  bool is_split_ = false;
  std::uint64_t samples_ = 0, after_switch_ = 0;  // at the last decision
};

}  // namespace skewless::capture
