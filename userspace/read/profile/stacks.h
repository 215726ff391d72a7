// Turns the stacks of a recording's segments into those of a Profile, each stored once.
#pragma once

#include "read/profile/frame_filter.h"
#include "read/profile/locations.h"
#include "read/profile/trees.h"

namespace skewless::profile {

class Stacks {
 public:
  Stacks(const Catalog& catalog, Profile& profile, const Filters& filters);

  void begin_segment();
  void add(const recording::Frame& frame);
  void add(std::span<const recording::StackNode> nodes);

  // What a stack of the present segment was at `time`, with labels for how its walk ended and for waiting.
  StackId resolve(recording::StackId stack, Nanos time, recording::StackEnd end, recording::ThreadState state);
  // What --frames leaves of such a stack; never nothing.
  StackId shown(StackId stack);
  // Without the innermost frames that are the allocator's; never nothing.
  StackId outside_allocator(StackId stack, bool is_managed);
  bool in_focus(StackId stack) const { return focus_.empty() || in_focus_[stack]; }

 private:
  // A node of the segment is a stack of the profile, unless it holds JIT code that was replaced. Then it has this bit,
  // and the rest is its index among the changing nodes.
  using Node = std::uint32_t;
  static constexpr Node kChanges = 1U << 31;
  struct ChangingNode {
    Node caller = 0;
    recording::FrameId frame = 0;
    StackId resolved = 0;
    std::uint32_t span = kNever;  // in `spans_`: the time for which `resolved` holds
  };
  static constexpr std::uint32_t kNever = 0;
  static constexpr std::uint32_t kAlways = 1;

  StackId resolve_frames(recording::StackId stack, Nanos time);
  StackId under_label(StackId stack, recording::StackEnd end);
  std::uint32_t span_of(TimeSpan span);
  StackId push(StackId caller, LocationId location);
  void note_new(StackId caller, LocationId location);

  Profile& profile_;
  Locations locations_;
  FrameFilter frame_filter_;
  std::string focus_;
  std::vector<bool> in_focus_;  // by StackId
  TreeIndex<Stack> pushed_{profile_.stacks};
  IdMap<std::uint64_t, StackId> relabeled_;  // by stack and end
  IdMap<std::uint64_t, StackId> outside_allocator_;
  IdMap<std::uint64_t, LocationId> without_inlined_allocator_;
  // While no location has had two frames, the nodes are distinct stacks as they come, and are not indexed.
  bool nodes_are_distinct_ = true;
  std::vector<bool> has_frame_;          // by LocationId
  std::vector<LocationHistory> frames_;  // of the present segment
  std::vector<Node> nodes_;
  std::vector<ChangingNode> changing_nodes_;
  std::vector<TimeSpan> spans_;
  std::map<std::pair<Nanos, Nanos>, std::uint32_t> span_indexes_;
  std::vector<std::uint32_t> path_;  // scratch
};

}  // namespace skewless::profile
