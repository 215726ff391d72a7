// A profile's stacks by function: addresses are merged, and inlined functions stand as calls.
#pragma once

#include <vector>

#include "read/profile/profile.h"

namespace skewless::analysis {

using CallId = std::uint32_t;

// Counts are in periods.
struct Call {
  CallId caller = 0;  // lower than its own id
  profile::FunctionId function = 0;
  std::uint64_t self = 0;
  std::uint64_t total = 0;
};

struct FunctionTotals {
  profile::FunctionId function = 0;
  std::uint64_t self = 0;
  std::uint64_t total = 0;  // a sample counts once, however often its stack holds the function
};

class CallTree {
 public:
  explicit CallTree(const profile::Profile& profile) : CallTree(profile, profile.tallies) {}
  CallTree(const profile::Profile& profile, const std::vector<profile::Tally>& tallies);

  // The first is the root, which has no function. The others all have samples.
  const std::vector<Call>& calls() const { return calls_; }
  // For a stack that one of the tallies has.
  CallId call_of(profile::StackId stack) const { return call_of_stack_[stack]; }
  // For each call, those it makes, the longest first.
  std::vector<std::vector<CallId>> callees() const;
  // Most self time first.
  std::vector<FunctionTotals> functions() const;

 private:
  const profile::Profile& profile_;
  std::vector<Call> calls_{Call{}};
  std::vector<CallId> call_of_stack_;
};

}  // namespace skewless::analysis
