// A profile's stacks by function: addresses are merged, and inlined functions stand as calls.
#pragma once

#include <span>
#include <vector>

#include "read/profile/load.h"
#include "read/profile/trees.h"

namespace skewless::analysis {

using CallId = std::uint32_t;

struct Call {
  CallId caller = 0;  // lower than its own id
  profile::FunctionId function = 0;
};

// Counts are in periods.
struct CallTotals {
  CallId call = 0;
  std::uint64_t self = 0;
  std::uint64_t total = 0;
};

struct FunctionTotals {
  profile::FunctionId function = 0;
  std::uint64_t self = 0;
  std::uint64_t total = 0;  // a sample counts once, however often its stack holds the function
};

// Most self time first. It needs far less time and memory than a CallTree.
std::vector<FunctionTotals> function_totals(const profile::Profile& profile,
                                            profile::States states = profile::States::all);

// Adds the calls that the tallies have to a tree, and gives the call of each of their stacks. `renumbered` may give
// each function another id.
std::vector<CallId> add_calls(const profile::Profile& profile, std::span<const profile::Tally> tallies,
                              profile::TreeIndex<Call>& tree, std::span<const profile::FunctionId> renumbered = {});

class CallTree {
 public:
  explicit CallTree(const profile::Profile& profile) : CallTree(profile, profile.tallies) {}
  CallTree(const profile::Profile& profile, const std::vector<profile::Tally>& tallies);

  // The first is the root, which has no function. The others all have samples.
  const std::vector<Call>& calls() const { return calls_; }
  // For a stack that one of the tallies has.
  CallId call_of(profile::StackId stack) const { return call_of_stack_[stack]; }

  struct Busy {
    std::vector<CallTotals> calls;  // in order of their ids
    std::size_t others = 0;
  };
  // The calls that have so many of those tallies' periods, and one at least.
  Busy busy(std::span<const profile::Tally> tallies, profile::States states, double fewest) const;

 private:
  std::vector<Call> calls_{Call{}};
  std::vector<CallId> call_of_stack_;
};

}  // namespace skewless::analysis
