// Which of many recordings cover which time: those to read, and the gaps, overlaps and copies among them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/recording/reader.h"
#include "read/profile/profile.h"

namespace skewless::profile {

// Each recording reads the wall clock anew, which may have been adjusted.
inline constexpr Nanos kSeam = 100 * kMillisecond;

// What is known of a recording before it is read. Times are Unix times, and text is printable.
struct Listing {
  Listing(std::string path, const recording::Outline& outline);

  Nanos to_unix(Nanos time) const { return start + (time - own_start); }
  Nanos to_own(Nanos time_unix) const { return own_start + (time_unix - start); }

  std::string path;
  Origin origin;
  // Equal for recordings that hold the same samples where their times overlap.
  std::string series;
  std::string first_event;
  std::uint32_t frequency = 0;
  bool carries_heap = false;
  Nanos own_start = 0;  // on its host's own clock
  Nanos start = 0;
  Nanos end = 0;
  bool finished = false;
  bool is_window = false;  // of a longer capture
  bool of_command = false;
};

class Coverage {
 public:
  Coverage(FileCounts& counts, std::vector<std::string>& warnings) : counts_(counts), warnings_(warnings) {}

  // Takes the recordings in order of their start and end, a redacted one after its equals. Gives the time from which
  // one has samples that no earlier one has, or nothing if it is a copy or lies within another.
  std::optional<Nanos> new_from(const Listing& listing);
  // Takes what was read of each, in the same order.
  void add(const Listing& listing, TimeSpan read);
  void finish();

 private:
  struct Longest {
    TimeSpan span{0, 0};
    std::string host;
  };

  FileCounts& counts_;
  std::vector<std::string>& warnings_;
  std::map<std::string, const Listing*> last_of_series_;
  const Listing* last_with_host_ = nullptr;
  std::map<std::string, Nanos> read_until_;  // by host
  Longest longest_gap_;
  Extremes repeated_;  // the overlaps that are read once
  Extremes shared_;    // and the others
};

}  // namespace skewless::profile
