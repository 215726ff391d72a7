// Turns the stacks of a recording's segments into those of a Profile, each stored once.
#pragma once

#include "base/path_tree.h"
#include "profile/locations.h"

namespace skewless::profile {

class Stacks {
 public:
  Stacks(const Catalog& catalog, Profile& profile, std::string focus);

  void begin_segment();
  void add(const recording::Frame& frame);
  void add(const recording::StackNode& node);

  // What a stack of the present segment was at `time`, with labels for how its walk ended and for waiting.
  StackId resolve(recording::StackId stack, Nanos time, recording::StackEnd end, recording::ThreadState state);
  bool in_focus(StackId stack) const { return in_focus_[stack]; }

 private:
  struct Node {
    recording::StackNode record;
    StackId resolved = 0;
    TimeSpan valid{0, 0};
  };

  StackId resolve_frames(recording::StackId stack, Nanos time);
  StackId under_label(StackId stack, recording::StackEnd end);
  StackId push(StackId caller, LocationId location);

  Profile& profile_;
  Locations locations_;
  std::string focus_;
  std::vector<bool> in_focus_;  // by StackId
  PathTree pushed_;
  IdMap<std::uint64_t, StackId> relabeled_;     // by stack and end
  std::vector<const LocationHistory*> frames_;  // of the present segment
  std::vector<Node> nodes_;
  std::vector<std::uint32_t> path_;  // scratch
};

}  // namespace skewless::profile
