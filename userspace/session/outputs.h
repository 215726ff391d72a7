// The files of a session: their names, and finishing them.
#pragma once

#include <set>

#include "collect/destination.h"
#include "session/observer.h"
#include "session/request.h"

namespace skewless::session {

class Outputs {
 public:
  // Throws if an output cannot be written.
  Outputs(const Request& request, Observer& observer);

  // The recording to stream to. It takes its name when it is published.
  OutputFile new_recording() const { return OutputFile(recording_path_); }

  // Names the frames, exports, pushes and gives the summary. It gives up our privileges first, for good.
  void finish(collect::RecordingFile& recording) const;
  // Does that in a child, to the next numbered files. Each appears only when it is whole.
  void finish_numbered(collect::RecordingFile& recording);

  // Reaps those children, and returns how many remain.
  std::size_t unfinished(bool wait);
  bool any_failed() const { return failed_; }
  bool any_numbered() const { return number_ != 0; }

 private:
  void finish(collect::RecordingFile& recording, std::uint64_t number) const;
  void export_all(OutputFile& recording, std::vector<OutputFile>& outputs) const;

  const Request& request_;
  Observer& observer_;
  std::string recording_path_;
  bool recording_wanted_ = false;
  std::vector<std::string> exports_;
  std::uint64_t number_ = 0;  // the last one used
  std::set<Pid> finishers_;
  bool failed_ = false;
};

}  // namespace skewless::session
