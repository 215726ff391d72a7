// What `doctor` looks at.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace skewless::cli::doctor {

// A warning: captures work, with less in them.
enum class Verdict : std::uint8_t { ok, warning, failure };

struct Finding {
  std::string topic;
  Verdict verdict{};
  std::string text;  // with the remedy, unless all is well
};

std::vector<Finding> examine_machine();

// Runs our own `record` on a shell loop. Gives up our privileges before it reads the result.
Finding take_sample();

}  // namespace skewless::cli::doctor
