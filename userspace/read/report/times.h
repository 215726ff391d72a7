// How every part of a report gives a time.
#pragma once

#include <fmt/core.h>

#include "read/profile/account_text.h"
#include "read/profile/clock_time.h"

namespace skewless::report {

inline std::string length_text(Nanos length) { return profile::duration_text(static_cast<double>(length)); }

inline double seconds_into(const profile::Profile& profile, Nanos time) {
  return to_seconds(time - profile.account.capture.start);
}

// "1.250 s", or the clock time where the filters choose among files.
inline std::string moment_text(const profile::Profile& profile, Nanos time) {
  if (const Nanos time_unix = profile.account.to_unix(time); profile.account.files)
    return fmt::format("{}.{:03}", profile::clock_text(time_unix, "%F %T"), time_unix % kSecond / kMillisecond);
  return fmt::format("{:.3f} s", seconds_into(profile, time));
}

}  // namespace skewless::report
