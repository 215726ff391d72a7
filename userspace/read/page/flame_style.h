// How a function looks in a flame graph, be it the page or the picture.
#pragma once

#include <string>
#include <vector>

#include "read/profile/profile.h"

namespace skewless::page {

struct LegendEntry {
  std::string text;
  std::string color;
};

// The busiest libraries of native code get a hue each. The rest have that of their kind. Colours are "#rrggbb".
class Palette {
 public:
  explicit Palette(const profile::Profile& profile);

  std::string color_of(const profile::Function& function) const;
  const std::vector<LegendEntry>& legend() const { return legend_; }

 private:
  std::vector<std::string> libraries_;
  std::vector<LegendEntry> legend_;
};

// For frames too narrow for the whole name, each shorter than the one before: "a::B<int>::f(char)" gives "a::B::f",
// "B::f" and "f".
std::vector<std::string> shorter_names(const profile::Function& function);

}  // namespace skewless::page
