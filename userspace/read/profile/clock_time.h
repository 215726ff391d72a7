// Times of day as people type and read them. They are in the local zone, unless they name another.
#pragma once

#include <optional>
#include <string>

#include "read/profile/profile.h"

namespace skewless::profile {

// A point in time as it was given, which may depend on the recordings.
struct Moment {
  enum class Kind : std::uint8_t { after_start, unix_time, time_of_day };
  Kind kind{};
  Nanos time = 0;    // of day: as the clock shows it
  std::string zone;  // of a time of day, as TZ takes it; empty for the local one

  // `recorded` is the Unix time of all recordings. A time of day is on the day that brings it nearest to that, the
  // later of two; or it is the first one after `after`.
  Nanos to_unix(TimeSpan recorded, std::optional<Nanos> after = {}) const;
};

// "09:50", "9:50:30pm", "2027-01-02", "2027-01-02T09:50:00.5Z", "yesterday 09:50 +01:00", "09:50 Europe/Berlin", "now"
// or
// "@1798883400". Call it before any thread starts, since it sets TZ for a while.
std::optional<Moment> parse_clock_time(const std::string& text);

// The Unix time at which a clock in UTC shows what the local one does at this time.
Nanos on_local_clock(Nanos time_unix);
// By strftime.
std::string clock_text(Nanos time_unix, const char* format = "%F %T %Z");
// "2027-01-02 09:50:00 to 09:55:00 UTC"
std::string clock_span_text(Nanos from_unix, Nanos until_unix);

// Round stretches that begin at round times of day, and of which no more than about `most` cover the span.
Stretching round_stretching(TimeSpan span_unix, Nanos most, std::optional<Nanos> width = {});

}  // namespace skewless::profile
