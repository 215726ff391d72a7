#include "read/profile/coverage.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.h"
#include "read/profile/account_text.h"
#include "read/profile/catalog.h"
#include "read/profile/clock_time.h"

namespace skewless::profile {

Listing::Listing(std::string file, const recording::Outline& outline)
    : path(std::move(file)),
      origin{printable(outline.capture.host)},
      frequency(outline.capture.frequency),
      carries_heap(outline.capture.carries_heap),
      own_start(outline.capture.start),
      start(outline.capture.start_unix),
      end(start + (outline.end - outline.capture.start)),
      finished(outline.finished),
      is_window(outline.is_window),
      of_command(is_command(outline.capture.target)) {
  const recording::Capture& capture = outline.capture;
  first_event = capture.first_event() == 0 ? recording::kCpuClockEvent : capture.events.front();
  std::string source = capture.host + '\n' + capture.target + '\n' + first_event;
  for (const recording::Label& label : capture.labels) {
    origin.labels.push_back({printable(label.key), printable(label.value)});
    source += '\n' + label.key + '\n' + label.value;
  }
  series = std::to_string(std::hash<std::string>{}(source));
  // Two runs of a command at once are different processes.
  if (!of_command && capture.imported_from.empty()) return;
  // In version 0.1, only the processes tell a command's windows from another run's.
  series += outline.is_window ? fmt::format(" in {}", capture.began != 0 ? capture.began : outline.first_pid)
                              : fmt::format(" at {}", start);
}

std::optional<Nanos> Coverage::new_from(const Listing& listing) {
  // Redaction takes the host and alters the target and the labels, but keeps the times to the nanosecond.
  if (!listing.origin.host.empty()) {
    last_with_host_ = &listing;
  } else if (last_with_host_ != nullptr && last_with_host_->start == listing.start &&
             last_with_host_->end == listing.end) {
    ++counts_.copies;
    return std::nullopt;
  }
  const auto [found, is_first] = last_of_series_.try_emplace(listing.series, &listing);
  if (is_first) return listing.start;
  const Listing& last = *found->second;
  if (last.start == listing.start && last.end == listing.end) {
    ++counts_.copies;
    return std::nullopt;
  }
  const Nanos covered = listing.finished ? std::min(last.end, listing.end) : last.end;
  const bool overlaps = covered - listing.start > kSeam;
  if (overlaps) repeated_.add(covered - listing.start);
  if (overlaps && listing.finished && covered == listing.end) return std::nullopt;
  found->second = &listing;
  return overlaps ? covered : listing.start;
}

void Coverage::add(const Listing& listing, TimeSpan read) {
  Nanos& until = read_until_.try_emplace(listing.origin.host, read.from).first->second;
  if (const Nanos gap = read.from - until; gap > kSeam) {
    if (gap > counts_.gaps.max()) longest_gap_ = {{until, read.from}, listing.origin.host};
    counts_.gaps.add(gap);
  }
  if (const Nanos overlap = std::min(until, read.until) - read.from; overlap > kSeam) shared_.add(overlap);
  until = std::max(until, read.until);
}

void Coverage::finish() {
  counts_.hosts = read_until_.size();
  counts_.overlaps = repeated_;
  counts_.overlaps += shared_;
  if (counts_.gaps.count() > 0)
    warnings_.push_back(fmt::format("nothing was recorded in {}{} from {}{}.", counted_text(counts_.gaps, "gap"),
                                    counts_.gaps.count() > 1 ? ", the longest" : ",",
                                    clock_span_text(longest_gap_.span.from, longest_gap_.span.until),
                                    counts_.hosts > 1 ? " on " + longest_gap_.host : ""));
  if (repeated_.count() > 0)
    warnings_.push_back(
        fmt::format("recordings of one target have {}. That time counts once.", counted_text(repeated_, "overlap")));
  if (shared_.count() > 0)
    warnings_.push_back(fmt::format("recordings of one host have {}. A process that is in both counts twice then.",
                                    counted_text(shared_, "overlap")));
  if (counts_.copies > 0)
    warnings_.push_back(fmt::format("{} of the files are copies of others, and are left out.", counts_.copies));
}

}  // namespace skewless::profile
