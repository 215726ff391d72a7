// The one program of a profile that a compiler's profile is about.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "read/formats/formats.h"

namespace skewless::formats {

struct OptimizedBinary {
  recording::Module module;      // at the path that the user gave, if any
  std::vector<bool> is_library;  // by LibraryId: it may have run from several paths
  std::uint64_t samples = 0;
  std::string warning;  // with its remedy, if those are too few

  bool holds(const profile::Location& location) const {
    return location.library != profile::kNoLibrary && is_library[location.library];
  }
};

// That of `options.binary`, or else the one with the most samples at locations that `suits`. Throws if it did not run,
// or if the profile is not of CPU time. `enough` is the number of samples that this compiler needs.
OptimizedBinary choose_binary(const profile::Profile& profile, const Options& options,
                              const std::function<bool(const profile::Location&)>& suits, std::uint64_t enough);

}  // namespace skewless::formats
