// What `doctor` looks at.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace skewless::kernel {

// A warning: captures work, with less in them.
enum class Verdict : std::uint8_t { ok, warning, failure };

struct Finding {
  std::string topic;
  Verdict verdict{};
  std::string text;  // with the remedy, unless all is well
  std::string log;   // lines that follow it
};

std::vector<Finding> examine_machine();

}  // namespace skewless::kernel
