// What keeps recordings from being compared as runs of the same work.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "read/analysis/diff.h"
#include "read/profile/load.h"

namespace skewless::analysis {

struct Objection {
  std::string text;           // with its remedy
  bool bars_verdict = false;  // it could pass a slower program, or fail an unchanged one
};

struct NamedRecording {
  std::string name;
  const profile::Profile& profile;
};

// Each is held against the first, and a kind of objection is made once.
std::vector<Objection> objections_to(std::span<const NamedRecording> recordings, profile::States states, By by);

}  // namespace skewless::analysis
