#include "core/pipeline/flight_recorder.h"

#include <skewless/stats.h>

#include <algorithm>

namespace skewless::pipeline {
namespace {

// More segments waste less on what is already too old, and more on defining the same stacks again.
constexpr int kSegmentsInWindow = 8;

}  // namespace

FlightRecorder::FlightRecorder(Nanos window, std::size_t bytes, Nanos start)
    : window_(window),
      memory_("allocate the flight recorder's memory", bytes, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE),
      start_(start) {}

void FlightRecorder::drop_oldest() {
  SKEWLESS_STATS("expire markers and samples");
  first_byte_ = segments_.front().end_byte;
  start_ = segments_.front().end;
  segments_.pop_front();
}

void FlightRecorder::write(std::string_view chunk) {
  const auto fits = [&] { return end_byte_ - first_byte_ + chunk.size() <= memory_.size(); };
  while (!fits() && !segments_.empty()) {
    drop_oldest();
    dropped_until_ = start_;
  }
  overflowed_ = overflowed_ || !fits();
  while (!overflowed_ && !chunk.empty()) {
    const std::size_t at = end_byte_ % memory_.size();
    const std::size_t copied = chunk.copy(memory_.data() + at, memory_.size() - at);
    chunk.remove_prefix(copied);
    end_byte_ += copied;
  }
}

bool FlightRecorder::wants_segment_ended(Nanos now) const {
  const Nanos since = segments_.empty() ? start_ : segments_.back().end;
  const std::uint64_t bytes = end_byte_ - (segments_.empty() ? first_byte_ : segments_.back().end_byte);
  return overflowed_ || now - since >= window_ / kSegmentsInWindow || bytes >= memory_.size() / kSegmentsInWindow;
}

void FlightRecorder::end_segment(Nanos time, HeldFiles files) {
  segments_.push_back({end_byte_, time, std::move(files)});
  if (std::exchange(overflowed_, false)) {
    drop_oldest();
    dropped_until_ = time;
  }
  while (!segments_.empty() && segments_.front().end < time - window_) drop_oldest();
}

Nanos FlightRecorder::held_since(Nanos time) const { return std::max(start_, time - window_); }

void FlightRecorder::copy_to(RecordingFile& file) const {
  std::uint64_t position = first_byte_;
  for (const Segment& segment : segments_) {
    while (position < segment.end_byte) {
      const std::size_t at = position % memory_.size();
      const std::size_t size = std::min(segment.end_byte - position, memory_.size() - at);
      file.write({memory_.data() + at, size});
      position += size;
    }
    file.end_segment(segment.end, segment.files);
  }
}

}  // namespace skewless::pipeline
