// Keeping a clock out of step with work that has a rhythm of its own.
#pragma once

#include <random>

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

}  // namespace skewless::capture
