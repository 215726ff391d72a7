#include "profile/stacks.h"

#include <algorithm>

namespace skewless::profile {

Stacks::Stacks(const Catalog& catalog, Profile& profile, std::string focus)
    : profile_(profile), locations_(catalog, profile), focus_(std::move(focus)), in_focus_{focus_.empty()} {
  begin_segment();
}

void Stacks::begin_segment() {
  frames_.assign(1, nullptr);
  nodes_.assign(1, Node{.valid = {}});
}

void Stacks::add(const recording::Frame& frame) { frames_.push_back(&locations_.history_of(frame)); }

void Stacks::add(const recording::StackNode& node) { nodes_.push_back({.record = node}); }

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

// Each node remembers its last result and the time for which that holds, which is forever unless JIT code is replaced.
StackId Stacks::resolve_frames(recording::StackId stack, Nanos time) {
  for (path_.clear(); stack != 0 && !nodes_[stack].valid.holds(time); stack = nodes_[stack].record.caller)
    path_.push_back(stack);
  for (; !path_.empty(); path_.pop_back()) {
    const Node& caller = nodes_[stack];
    stack = path_.back();
    Node& node = nodes_[stack];
    node.valid = caller.valid;
    const LocationHistory* history = frames_[node.record.frame];
    const auto next = std::ranges::upper_bound(history->begin() + 1, history->end(), time, {}, &TimedLocation::since);
    const auto current = next - 1;
    if (current != history->begin()) node.valid.from = std::max(node.valid.from, current->since);
    if (next != history->end()) node.valid.until = std::min(node.valid.until, next->since);
    node.resolved = push(caller.resolved, current->location);
  }
  return nodes_[stack].resolved;
}

StackId Stacks::under_label(StackId stack, recording::StackEnd end) {
  if (!relabeled_.contains(pair_key(0, end)))
    relabeled_[pair_key(0, end)] = push(0, locations_.label(fmt::format("[incomplete: {}]", recording::name_of(end))));
  for (path_.clear(); !relabeled_.contains(pair_key(stack, end)); stack = profile_.stacks[stack].caller)
    path_.push_back(stack);
  StackId result = relabeled_[pair_key(stack, end)];
  for (; !path_.empty(); path_.pop_back()) {
    result = push(result, profile_.stacks[path_.back()].location);
    relabeled_[pair_key(path_.back(), end)] = result;
  }
  return result;
}

StackId Stacks::push(StackId caller, LocationId location) {
  const auto [stack, is_new] = pushed_.child(caller, location);
  if (is_new) {
    profile_.stacks.push_back({caller, location});
    const auto focused = [&](const SourceLine& line) { return profile_.functions[line.function].is_called(focus_); };
    in_focus_.push_back(in_focus_[caller] || std::ranges::any_of(profile_.locations[location].lines, focused));
  }
  return stack;
}

}  // namespace skewless::profile
