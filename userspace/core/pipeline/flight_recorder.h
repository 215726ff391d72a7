#pragma once

#include <deque>

#include "core/pipeline/destination.h"

namespace skewless::pipeline {

// Keeps the newest segments in a circle of memory that is allocated once. A segment defines all that it uses, so its
// stacks, threads and files expire with it.
class FlightRecorder final : public Destination {
 public:
  FlightRecorder(Nanos window, std::size_t bytes, Nanos start);

  void write(std::string_view chunk) override;
  bool wants_segment_ended(Nanos now) const override;
  void end_segment(Nanos time, HeldFiles files) override;

  // Where the last `window` before `time` begins, or later if less than that is held.
  Nanos held_since(Nanos time) const;
  // Whether it is for want of memory that less is held.
  bool is_short(Nanos time) const { return dropped_until_ > time - window_; }
  // Writes the segments that have ended.
  void copy_to(RecordingFile& file) const;

 private:
  struct Segment {
    std::uint64_t end_byte;  // counted from the first ever written
    Nanos end;
    HeldFiles files;
  };
  void drop_oldest();

  Nanos window_;
  MappedMemory memory_;
  std::deque<Segment> segments_;
  std::uint64_t first_byte_ = 0;
  std::uint64_t end_byte_ = 0;
  Nanos start_;  // of the oldest segment
  Nanos dropped_until_ = INT64_MIN;
  bool overflowed_ = false;  // the present segment alone has outgrown the memory
};

}  // namespace skewless::pipeline
