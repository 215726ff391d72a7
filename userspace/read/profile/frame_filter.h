// What --frames leaves of a stack.
#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "read/profile/load.h"

namespace skewless::profile {

class FrameFilter {
 public:
  // The profile has all its locations but for labels.
  FrameFilter(Profile& profile, Frames frames);

  bool changes_stacks() const { return frames_ == Frames::script || has_interpreter_; }
  // Whether a stack with this location has frames to leave out. Where script frames could not be read, the
  // interpreter's own are all that there is to see.
  bool applies_to_stack_with(LocationId location) const;
  // Nothing, the location itself, or a copy without some inlined functions.
  std::optional<LocationId> shown(LocationId location);
  const char* label_for_nothing() const { return frames_ == Frames::script ? "[no script frames]" : "[no frames]"; }

 private:
  static constexpr LocationId kUndecided = std::numeric_limits<LocationId>::max();
  static constexpr LocationId kHidden = kUndecided - 1;

  bool is_interpreted(const Location& location) const;
  bool is_plumbing(const Location& location, const SourceLine& line) const;
  LocationId decide(LocationId id);

  Profile& profile_;
  Frames frames_;
  bool has_interpreter_;
  std::vector<LocationId> decided_;
};

}  // namespace skewless::profile
