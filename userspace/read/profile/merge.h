// Adds up the profiles of several recordings. Times in the sum are Unix times.
#pragma once

#include <memory>

#include "read/profile/profile.h"

namespace skewless::profile {

// What is kept of the stacks of running threads. Only with the first does memory follow their number.
enum class Detail : std::uint8_t {
  stacks,
  innermost,  // that frame by its line, or those up to a script's line, and Profile::time_in_callers
  graph,      // functions without lines. Where they become too many, the rarest branches are "[rare calls]".
};

struct MergeOptions {
  Detail detail = Detail::stacks;
  std::uint32_t frequency = 0;  // of the sum, and the highest of any part. 0: that of the first.
  bool merge_by_name = false;   // as in Filters, where it must be off
  bool timeline = false;
  std::optional<Stretching> coarse_timeline;  // running samples need be exact only to these stretches
  std::size_t parts = 1;                      // how many are expected, among which a graph's room is shared
};

class Merger {
 public:
  explicit Merger(const MergeOptions& options);
  ~Merger();

  // The parts are of one event, and come in order of their start. `name` is for the part's warnings.
  void add(const Profile& part, const std::string& name = "a recording");
  // What each function of the part that was last added is in the sum.
  std::vector<FunctionId> functions_of(const Profile& part);
  // After at least one part.
  Profile finish();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace skewless::profile
