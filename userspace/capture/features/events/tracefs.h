// The kernel's list of tracepoints.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/fd.h"

namespace skewless::capture {

class Tracefs {
 public:
  // Where tracefs is not mounted, it makes a mount that no path leads to, and that ends with this object. Throws.
  Tracefs();

  // Of "GROUP:NAME", for perf_event_attr::config.
  std::optional<std::uint64_t> id_of(const std::string& name) const;
  // Sorted.
  std::vector<std::string> names() const;

 private:
  Fd root_;
};

}  // namespace skewless::capture
