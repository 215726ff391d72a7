// One capture from start to files: its signals, its deadlines, and the profiles that it begins and ends.
#pragma once

#include "apps/record/launched_command.h"
#include "apps/record/outputs.h"
#include "capture/setup/capture.h"
#include "core/base/high_priority.h"
#include "core/pipeline/flight_recorder.h"

namespace skewless::session {

class Session {
 public:
  // Whatever would keep the capture from working is thrown here, before the command starts.
  Session(const Request& request, Outputs& outputs, Observer& observer);
  ~Session();

  // Gives the exit status.
  int run();

  // After run(): the last recording, or -1.
  int recording_fd() { return recording_ ? recording_->file().fd() : -1; }
  // After run(): lets another Ctrl-C end the process.
  void allow_interruption();

 private:
  // The command has its library and its interval for good, whatever the options say later.
  capture::Settings with_heap_of_command(capture::Settings settings) const;
  void load(const capture::Settings& settings);
  void write_pid_file();
  void sample_until_done();
  bool targets_are_done();
  void wait_for_signal(int or_fd, Nanos deadline) const;
  void handle_signals();
  void show_progress();

  void start_sampling();
  void start_by_signal();
  void write_by_signal();
  void begin_recording(Nanos start);
  void publish_recording();
  void end_recording(recording::End end);
  void hand_over_numbered();
  void write_numbered();
  int finish(int status);
  bool wait_for_outputs();

  const Request& request_;
  Outputs& outputs_;
  Observer& observer_;
  std::optional<markers::Collector> markers_;
  std::optional<LaunchedCommand> command_;
  std::optional<capture::Target> target_;
  Fd signals_;
  capture::Settings settings_;  // of `capture_`
  std::unique_ptr<pipeline::Collector> capture_;
  std::optional<pipeline::FlightRecorder> flight_;
  std::optional<pipeline::RecordingFile> recording_;
  Nanos began_ = 0;  // the start of its first recording
  std::optional<OutputFile> pid_file_;
  HighPriority priority_;

  profile::TimeSpan span_;  // of `recording_`
  bool sampling_ = false;
  bool any_numbered_ = false;
  bool outputs_closed_ = false;
  bool windowed_ = false;  // the recording holds only a part of what was sampled since the clocks started
  Nanos started_ = 0;
  std::optional<recording::Pause> pause_;  // the last, or the present one
  Nanos interval_end_ = INT64_MAX;
  Nanos command_exited_ = 0;
  Nanos progress_shown_ = 0;
  bool told_of_leftovers_ = false;
  int stop_signal_ = 0;
  bool stop_came_from_terminal_ = false;
};

}  // namespace skewless::session
