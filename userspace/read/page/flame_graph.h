// The flame graph page: one HTML file that needs no network.
#pragma once

#include <string>
#include <vector>

#include "core/base/sink.h"
#include "read/analysis/diff.h"
#include "read/analysis/matching.h"
#include "read/profile/profile.h"

namespace skewless::page {

// The profile needs its timeline.
void write_flame_graph(const profile::Profile& profile, const Sink& sink);

// What `diff` found. Only these changes are coloured and ranked.
struct Verdict {
  const analysis::Matching& matching;
  analysis::Diff by_self;
  analysis::Diff by_total;
  std::vector<std::string> warnings;
};

// These profiles need no timeline.
void write_differential_flame_graph(const profile::Profile& before, const profile::Profile& after,
                                    const Verdict& verdict, const Sink& sink);

}  // namespace skewless::page
