// Fills in Profile::stretches.
#pragma once

#include "core/base/id_map.h"
#include "read/profile/profile.h"

namespace skewless::profile {

class StretchLoader {
 public:
  StretchLoader(const Stretching& stretching, Profile& profile) : profile_(profile), stretching_(stretching) {}

  // The periods of a wait follow one another from `time` on.
  void add(ThreadId thread, StackId stack, Nanos time, Weight weight, bool waiting);
  // The profile is otherwise complete.
  void finish();

 private:
  Profile& profile_;
  Stretching stretching_;
  std::map<Nanos, IdMap<std::uint64_t, Weight>> weights_;  // by the stretch's start, then by thread and stack
};

// Gives `stretches` the time of a recording's profile, less its pauses. Recordings come in order of their start, and
// what overlaps counts once.
void cover(Stretches& stretches, const Profile& profile);

}  // namespace skewless::profile
