#pragma once

#include <string>
#include <string_view>

namespace skewless::symbols {

// A C++ or Rust symbol as its source spells it. Anything else comes back unchanged. A crafted symbol can take
// exponential time and memory, so call this in a process that may die.
std::string demangle(std::string_view symbol);

}  // namespace skewless::symbols
