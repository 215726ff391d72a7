// A marker-PID.txt file, as Firefox writes it: a line of "START END NAME" for each interval.
#pragma once

#include <string_view>

#include "capture/features/markers/raw_marker.h"
#include "core/base/fd.h"

namespace skewless::markers {

class MarkerFile {
 public:
  static bool is_name_of_one(std::string_view path);

  MarkerFile(Pid pid, Pid tid, Fd file);

  Pid pid() const { return pid_; }
  void stop();  // at what is written now
  void resume();
  void process_ended();

  // Reads on, a bounded amount, and delivers what ends after `since`. False once there can be no more.
  bool drain(const Deliver& deliver, Nanos since, Tally& tally);

 private:
  static constexpr FileOffset kMaxBytes = 4 * kGiB;

  Pid pid_;
  Pid tid_;
  Nanos clock_offset_;
  Fd file_;
  FileOffset offset_ = 0;
  FileOffset end_ = kMaxBytes;
  bool in_long_line_ = false;
  bool ended_ = false;
};

}  // namespace skewless::markers
