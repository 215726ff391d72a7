// The kinds of capture whose programs differ. The verifier follows only the code that the settings leave on.
#pragma once

#include <string>
#include <vector>

#include "capture/kernel/sampler.h"

namespace skewless::verifiers {

enum class Targets : std::uint8_t { with_children, without_children, cgroup, all };

struct Kind {
  std::string name;
  kernel::SamplerSettings settings;
  Targets targets = Targets::with_children;
  // A reader's code depends only on the number of contexts, so not every kind loads them.
  bool with_readers = false;
  bool with_waits = false;
};

std::vector<Kind> kinds_of_capture();

}  // namespace skewless::verifiers
