// How every part of a report gives a time.
#pragma once

#include <fmt/core.h>

#include "read/profile/account_text.h"

namespace skewless::report {

inline std::string length_text(Nanos length) { return profile::duration_text(static_cast<double>(length)); }

inline double seconds_into(const profile::Profile& profile, Nanos time) {
  return to_seconds(time - profile.account.capture.start);
}

// "1.250 s"
inline std::string moment_text(const profile::Profile& profile, Nanos time) {
  return fmt::format("{:.3f} s", seconds_into(profile, time));
}

}  // namespace skewless::report
