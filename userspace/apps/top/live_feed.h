// A session's intervals, handed in memory to a viewer that runs beside it.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "apps/record/outputs.h"

namespace skewless::session {

class LiveFeed final : public Outputs {
 public:
  // Runs `viewer` in a child without privilege, with its end of a live channel. The session ends when it returns.
  LiveFeed(Observer& observer, const std::function<void(Fd channel)>& viewer);
  ~LiveFeed() override { close(); }

  // Waits for the viewer to show what it was sent, and gives the status from wait().
  int close();

  OutputFile new_recording() override { return OutputFile::in_memory(); }
  // An interval for which the viewer has no room is dropped.
  void take_numbered(pipeline::RecordingFile& recording, profile::TimeSpan span) override;
  void take_last(pipeline::RecordingFile& recording, profile::TimeSpan span) override {
    take_numbered(recording, span);
  }
  std::string preserve(pipeline::RecordingFile&) override { return {}; }
  Backlog backlog(bool capture_is_over) override;
  void abandon() override {}

 private:
  Fd channel_;
  Pid viewer_ = 0;
  std::optional<int> viewer_status_;
  std::set<recording::ModuleId> sent_;  // the files of the interval before, which the viewer still holds
};

}  // namespace skewless::session
