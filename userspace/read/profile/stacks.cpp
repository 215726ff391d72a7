#include "read/profile/stacks.h"

#include <algorithm>

#include "core/base/text.h"
#include "read/profile/clones.h"
#include "read/profile/frame_roles.h"
#include "read/profile/large_vector.h"

namespace skewless::profile {

Stacks::Stacks(const Catalog& catalog, Profile& profile, const Filters& filters)
    : profile_(profile),
      locations_(catalog, profile),
      frame_filter_(profile, filters.frames, [this](StackId caller, LocationId top) { return push(caller, top); }),
      focus_(without_clone_suffix(printable(filters.focus))),
      in_focus_{false} {
  reserve_large(nodes_, catalog.likely_stack_nodes);
  reserve_large(profile.stacks, catalog.likely_stack_nodes);
  begin_segment();
}

void Stacks::begin_segment() {
  frames_.assign(1, {});
  nodes_.assign(1, 0);
  changing_nodes_.clear();
  spans_ = {{0, 0}, {}};
  span_indexes_.clear();
}

void Stacks::add(const recording::Frame& frame) {
  const LocationId location = frames_.emplace_back(locations_.history_of(frame)).front().location;
  if (!nodes_are_distinct_) return;
  has_frame_.resize(profile_.locations.size());
  nodes_are_distinct_ = !has_frame_[location];
  has_frame_[location] = true;
  if (!nodes_are_distinct_) pushed_.index_all();
}

void Stacks::add(std::span<const recording::StackNode> nodes) {
  for (const recording::StackNode& node : nodes) {
    const Node caller = nodes_[node.caller];
    if (const LocationHistory history = frames_[node.frame]; history.size() == 1 && caller < kChanges) {
      const Stack stack{caller, history.front().location};
      const Node resolved = nodes_are_distinct_ ? next_id(profile_.stacks) : push(caller, stack.location);
      nodes_.push_back(resolved);
      if (!nodes_are_distinct_) continue;
      profile_.stacks.push_back(stack);
      note_new(caller, stack.location);
    } else {
      nodes_.push_back(kChanges + next_id(changing_nodes_));
      changing_nodes_.push_back({caller, node.frame});
    }
  }
}

StackId Stacks::resolve(recording::StackId stack, Nanos time, recording::StackEnd end, recording::ThreadState state) {
  StackId resolved = resolve_frames(stack, time);
  if (end != SKL_END_COMPLETE) resolved = under_label(resolved, end);
  if (state != recording::ThreadState::running) {
    resolved = push(resolved, locations_.label(state == recording::ThreadState::blocked ? "[blocked]" : "[preempted]",
                                               CodeKind::waiting));
    resolved = push(resolved, locations_.label("[off-cpu]", CodeKind::waiting));
  }
  return resolved != 0 ? resolved : push(0, locations_.label("[no frames]"));
}

// A changing node remembers its last result, and the time for which that holds.
StackId Stacks::resolve_frames(recording::StackId stack, Nanos time) {
  Node known = nodes_[stack];
  for (path_.clear(); known >= kChanges && !spans_[changing_nodes_[known - kChanges].span].holds(time);
       known = changing_nodes_[known - kChanges].caller)
    path_.push_back(known - kChanges);
  ChangingNode caller = known >= kChanges ? changing_nodes_[known - kChanges] : ChangingNode{0, 0, known, kAlways};
  for (; !path_.empty(); path_.pop_back()) {
    ChangingNode& node = changing_nodes_[path_.back()];
    node.span = caller.span;
    const LocationHistory history = frames_[node.frame];
    auto current = history.begin();
    if (history.size() > 1) {
      const auto next = std::ranges::upper_bound(current + 1, history.end(), time, {}, &TimedLocation::since);
      current = next - 1;
      TimeSpan valid = spans_[caller.span];
      if (current != history.begin()) valid.from = std::max(valid.from, current->since);
      if (next != history.end()) valid.until = std::min(valid.until, next->since);
      node.span = span_of(valid);
    }
    node.resolved = push(caller.resolved, current->location);
    caller = node;
  }
  return caller.resolved;
}

std::uint32_t Stacks::span_of(TimeSpan span) {
  const auto [found, is_new] = span_indexes_.try_emplace({span.from, span.until}, next_id(spans_));
  if (is_new) spans_.push_back(span);
  return found->second;
}

StackId Stacks::shown(StackId stack) {
  const StackId result = frame_filter_.shown(stack);
  return result != 0 ? result : push(0, locations_.label(frame_filter_.label_for_nothing()));
}

StackId Stacks::outside_allocator(StackId stack, bool is_managed) {
  const std::uint64_t key = pair_key(stack, is_managed ? 1 : 0);
  if (const auto known = outside_allocator_.find(key); known != outside_allocator_.end()) return known->second;
  const auto is_allocator = [&](const SourceLine& line) {
    const Function& function = profile_.functions[line.function];
    return function.kind == CodeKind::native &&
           (is_managed ? is_runtime_frame : is_allocator_frame)(function.name, function.library);
  };
  for (Stack top = profile_.stacks[stack];; top = profile_.stacks[top.caller]) {
    Location location = profile_.locations[top.location];
    // What is inlined into a function of the allocator is the allocator's, whatever it is called.
    const auto first = std::ranges::find_if(location.lines, is_allocator);
    if (first == location.lines.end()) return outside_allocator_[key] = push(top.caller, top.location);
    if (first != location.lines.begin()) {
      location.lines.erase(first, location.lines.end());
      const auto [found, is_new] = without_inlined_allocator_.try_emplace(top.location, next_id(profile_.locations));
      if (is_new) profile_.locations.push_back(std::move(location));
      return outside_allocator_[key] = push(top.caller, found->second);
    }
    if (top.caller == 0) return outside_allocator_[key] = push(0, locations_.label("[no frames]"));
  }
}

StackId Stacks::under_label(StackId stack, recording::StackEnd end) {
  if (!relabeled_.contains(pair_key(0, end)))
    relabeled_[pair_key(0, end)] = push(0, locations_.label(fmt::format("[incomplete: {}]", recording::name_of(end))));
  for (path_.clear(); !relabeled_.contains(pair_key(stack, end)); stack = profile_.stacks[stack].caller)
    path_.push_back(stack);
  StackId result = relabeled_[pair_key(stack, end)];
  // Stacks that were cut at the depth limit share few callers, so to remember every one would cost most of the memory.
  constexpr std::size_t kRememberedEvery = 64;
  for (; !path_.empty(); path_.pop_back()) {
    result = push(result, profile_.stacks[path_.back()].location);
    if (path_.size() % kRememberedEvery == 1) relabeled_[pair_key(path_.back(), end)] = result;
  }
  return result;
}

StackId Stacks::push(StackId caller, LocationId location) {
  const auto [stack, is_new] = pushed_.child(caller, location);
  if (is_new) note_new(caller, location);
  return stack;
}

[[gnu::always_inline]] inline void Stacks::note_new(StackId caller, LocationId location) {
  const auto focused = [&](const SourceLine& line) { return profile_.functions[line.function].is_called(focus_); };
  if (!focus_.empty())
    in_focus_.push_back(in_focus_[caller] || std::ranges::any_of(profile_.locations[location].lines, focused));
}

}  // namespace skewless::profile
