// The files of a session: their names, and finishing and pushing them.
#pragma once

#include <map>
#include <optional>

#include "apps/record/numbered_files.h"
#include "apps/record/observer.h"
#include "apps/record/outputs.h"
#include "apps/record/pushes.h"
#include "apps/record/request.h"
#include "read/formats/formats.h"

namespace skewless::session {

class FileOutputs final : public Outputs {
 public:
  // Throws if an output cannot be written.
  FileOutputs(const Request& request, Observer& observer);

  // It takes its name when it is published.
  OutputFile new_recording() override;
  // Finishes it in a child, to the next numbered files. Each appears only when it is complete.
  void take_numbered(pipeline::RecordingFile& recording, Span span) override;
  void take_last(pipeline::RecordingFile& recording, Span span) override;
  std::string preserve(pipeline::RecordingFile& recording) override;
  Backlog backlog(bool capture_is_over) override;
  void abandon() override { pushes_.abandon(); }

 private:
  OutputFile create(const std::string& path);
  void keep_in_place(OutputFile& file);
  // While the disk is full, tries `step` again until the capture ends, and then once more with the spare folder.
  void when_disk_has_room(const std::function<void()>& step);
  void count_missed_time(const pipeline::RecordingFile& recording, Span span);
  // Symbolizes, gives up our privileges, exports, and tells the observer. Number 0 is the last recording.
  void finish(pipeline::RecordingFile& recording, std::uint64_t number);
  // Writes and publishes it in the format of the path, and gives the name that it got.
  std::string export_file(const profile::Profile& profile, const std::string& path, std::uint64_t number);
  void export_all(const OutputFile& recording, bool is_wanted, std::uint64_t number);
  void remove_old() const;

  const Request& request_;
  Observer& observer_;
  std::string recording_path_;
  bool recording_wanted_ = false;
  std::vector<std::string> exports_;
  std::string spare_folder_;  // for when an output's own is gone for good, or stays full
  bool is_disk_given_up_ = false;
  // For a finisher, which waits for room until this can be read or its parent is gone.
  Fd capture_over_, tell_capture_over_;
  Pid waiting_parent_ = 0;
  Series series_;
  std::map<Pid, Pushes::Job> finishers_;
  Pushes pushes_;
  std::uint64_t failed_ = 0;  // profiles
  bool told_of_failures_ = false;
  Nanos missed_ = 0;
};

}  // namespace skewless::session
