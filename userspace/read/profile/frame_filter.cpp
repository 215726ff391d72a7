#include "read/profile/frame_filter.h"

#include <algorithm>

#include "read/profile/interpreter_frames.h"

namespace skewless::profile {

FrameFilter::FrameFilter(Profile& profile, Frames frames)
    : profile_(profile),
      frames_(frames),
      has_interpreter_(std::ranges::count(profile.libraries, recording::ModuleKind::script, &Library::kind) > 0) {}

bool FrameFilter::applies_to_stack_with(LocationId location) const {
  return frames_ == Frames::script || is_interpreted(profile_.locations[location]);
}

std::optional<LocationId> FrameFilter::shown(LocationId location) {
  if (location >= decided_.size()) decided_.resize(profile_.locations.size(), kUndecided);
  if (decided_[location] == kUndecided) decided_[location] = decide(location);
  return decided_[location] == kHidden ? std::nullopt : std::optional(decided_[location]);
}

bool FrameFilter::is_interpreted(const Location& location) const {
  return location.library != kNoLibrary && profile_.libraries[location.library].kind == recording::ModuleKind::script;
}

bool FrameFilter::is_plumbing(const Location& location, const SourceLine& line) const {
  const Function& function = profile_.functions[line.function];
  const bool named = location.status == recording::SymbolStatus::named;
  return function.kind == CodeKind::native && is_interpreter_plumbing(function.name, function.library, named);
}

LocationId FrameFilter::decide(LocationId id) {
  Location location = profile_.locations[id];
  const Function& function = profile_.functions[location.lines.front().function];
  if (function.is_label()) return id;
  if (frames_ == Frames::script) return function.is_script() ? id : kHidden;
  if (frames_ == Frames::native) return is_interpreted(location) ? kHidden : id;

  if (is_plumbing(location, location.lines.front())) return kHidden;
  if (std::erase_if(location.lines, [&](const SourceLine& line) { return is_plumbing(location, line); }) == 0)
    return id;
  profile_.locations.push_back(std::move(location));
  return next_id(profile_.locations) - 1;
}

}  // namespace skewless::profile
