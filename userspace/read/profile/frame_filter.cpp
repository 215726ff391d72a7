#include "read/profile/frame_filter.h"

#include <algorithm>

namespace skewless::profile {

FrameFilter::FrameFilter(Profile& profile, Frames frames, Push push)
    : profile_(profile),
      frames_(frames),
      push_(std::move(push)),
      has_interpreter_(std::ranges::count(profile.libraries, recording::ModuleKind::script, &Library::kind) > 0),
      nodes_{{.shown = 0, .as_caller = 0}} {
  profile.scripts_first = has_interpreter_ && frames == Frames::source;
}

const Function& FrameFilter::function_at(LocationId location) const {
  return profile_.functions[profile_.locations[location].lines.front().function];
}

bool FrameFilter::is_interpreted(LocationId location) const {
  const LibraryId library = profile_.locations[location].library;
  return library != kNoLibrary && profile_.libraries[library].kind == recording::ModuleKind::script;
}

StackId FrameFilter::shown(StackId stack) {
  if (frames_ != Frames::script && !has_interpreter_) return stack;
  while (nodes_.size() <= stack) {
    const auto [caller, top] = profile_.stacks[nodes_.size()];
    nodes_.push_back({.is_interpreted = nodes_[caller].is_interpreted || is_interpreted(top),
                      .is_in_script = nodes_[caller].is_in_script || function_at(top).is_script()});
  }
  // Where script frames could not be read, the interpreter's own are all that there is to see.
  if (frames_ != Frames::script && !nodes_[stack].is_interpreted) return stack;
  if (nodes_[stack].shown != kUndecided) return nodes_[stack].shown;
  // The helpers that lead into the kernel tell what the system call, the fault or the wait is for.
  const CodeKind kind = function_at(profile_.stacks[stack].location).kind;
  const bool is_in_kernel = kind == CodeKind::kernel || kind == CodeKind::waiting;
  return nodes_[stack].shown = is_in_kernel ? with_helpers(stack) : as_caller(stack);
}

// Keeps those that the innermost script frame has called.
StackId FrameFilter::with_helpers(StackId stack) {
  std::vector<LocationId> callees;
  for (; nodes_[stack].is_in_script && !function_at(profile_.stacks[stack].location).is_script();
       stack = profile_.stacks[stack].caller)
    callees.push_back(left_of(profile_.stacks[stack].location, NativeRole::plumbing));
  StackId result = as_caller(stack);
  for (; !callees.empty(); callees.pop_back())
    if (callees.back() != kHidden) result = push_(result, callees.back());
  return result;
}

StackId FrameFilter::as_caller(StackId stack) {
  std::vector<StackId> path;
  for (StackId at = stack; nodes_[at].as_caller == kUndecided; at = profile_.stacks[at].caller) path.push_back(at);
  for (; !path.empty(); path.pop_back()) {
    const auto [caller, top] = profile_.stacks[path.back()];
    const Node& above = nodes_[caller];
    const bool hides_helpers = frames_ == Frames::source && above.is_in_script;
    LocationId left = left_of(top, hides_helpers ? NativeRole::helper : NativeRole::plumbing);
    const Location& location = profile_.locations[top];
    if (hides_helpers && above.hides_system && role_of(location, location.lines.front()) == NativeRole::system)
      left = kHidden;
    Node& node = nodes_[path.back()];
    node.hides_system = left == kHidden || function_at(top).is_script();
    node.as_caller = left == kHidden ? above.as_caller : push_(above.as_caller, left);
  }
  return nodes_[stack].as_caller;
}

NativeRole FrameFilter::role_of(const Location& location, const SourceLine& line) {
  if (line.function >= roles_.size()) roles_.resize(profile_.functions.size());
  std::optional<NativeRole>& role = roles_[line.function];
  if (role) return *role;
  const Function& function = profile_.functions[line.function];
  if (function.kind != CodeKind::native) return role.emplace(NativeRole::own_work);
  return role.emplace(profile::role_of(function.name, function.library, profile_.files[function.file],
                                       location.status == recording::SymbolStatus::named));
}

// kHidden, the location itself, or a copy without some inlined functions.
LocationId FrameFilter::left_of(LocationId location, NativeRole last_hidden) {
  if (location >= left_.size()) left_.resize(profile_.locations.size(), {kUndecided, kUndecided});
  LocationId& left = left_[location][last_hidden == NativeRole::plumbing ? 0 : 1];
  if (left == kUndecided) left = decide(location, last_hidden);
  return left;
}

LocationId FrameFilter::decide(LocationId id, NativeRole last_hidden) {
  const Function& function = function_at(id);
  if (function.is_label()) return id;
  if (frames_ == Frames::script) return function.is_script() ? id : kHidden;
  if (frames_ == Frames::native) return is_interpreted(id) ? kHidden : id;

  Location location = profile_.locations[id];
  if (role_of(location, location.lines.front()) == NativeRole::plumbing) return kHidden;
  const auto is_hidden = [&](const SourceLine& line) { return role_of(location, line) <= last_hidden; };
  if (std::erase_if(location.lines, is_hidden) == 0) return id;
  if (location.lines.empty()) return kHidden;
  profile_.locations.push_back(std::move(location));
  return next_id(profile_.locations) - 1;
}

}  // namespace skewless::profile
