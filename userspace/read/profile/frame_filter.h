// What --frames leaves of a stack.
#pragma once

#include <array>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "read/profile/frame_roles.h"
#include "read/profile/load.h"

namespace skewless::profile {

class FrameFilter {
 public:
  using Push = std::function<StackId(StackId caller, LocationId location)>;
  // The profile has all its locations but for labels. `push` finds a stack in it, or adds one.
  FrameFilter(Profile& profile, Frames frames, Push push);

  // It may be the empty stack.
  StackId shown(StackId stack);
  const char* label_for_nothing() const { return frames_ == Frames::script ? "[no script frames]" : "[no frames]"; }

 private:
  static constexpr std::uint32_t kUndecided = std::numeric_limits<std::uint32_t>::max();
  static constexpr LocationId kHidden = kUndecided - 1;

  struct Node {
    StackId shown = kUndecided;
    StackId as_caller = kUndecided;  // what is left of it under further frames
    bool is_interpreted = false;     // these two tell of any of its frames
    bool is_in_script = false;
    bool hides_system = false;  // what its top frame calls in libc counts for a script's line
  };

  const Function& function_at(LocationId location) const;
  bool is_interpreted(LocationId location) const;
  NativeRole role_of(const Location& location, const SourceLine& line);
  StackId as_caller(StackId stack);
  StackId with_helpers(StackId stack);
  LocationId left_of(LocationId location, NativeRole last_hidden);
  LocationId decide(LocationId id, NativeRole last_hidden);

  Profile& profile_;
  Frames frames_;
  Push push_;
  bool has_interpreter_;
  std::vector<Node> nodes_;                       // by stack
  std::vector<std::array<LocationId, 2>> left_;   // by location: without plumbing, and without helpers too
  std::vector<std::optional<NativeRole>> roles_;  // by function
};

}  // namespace skewless::profile
