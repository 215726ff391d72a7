// Where a session's recordings go.
#pragma once

#include <memory>
#include <string>

#include "apps/record/observer.h"
#include "apps/record/request.h"
#include "core/pipeline/destination.h"
#include "read/profile/spans.h"

namespace skewless::session {

class Outputs {
 public:
  virtual ~Outputs() = default;

  // The file to stream the next recording to.
  virtual OutputFile new_recording() = 0;
  // Takes one recording of many. The capture may go on meanwhile, so it must be quick.
  virtual void take_numbered(pipeline::RecordingFile& recording, profile::TimeSpan span) = 0;
  // Takes the only or last recording, once the capture is over. It may give up our privileges.
  virtual void take_last(pipeline::RecordingFile& recording, profile::TimeSpan span) = 0;
  // After a failure: makes sure that the recording can be found, and gives its path, or an empty one.
  virtual std::string preserve(pipeline::RecordingFile& recording) = 0;

  struct Backlog {
    bool closed = false;   // nobody wants further recordings
    bool full = false;     // another numbered one should wait
    bool writing = false;  // work that is always waited for
    bool pushing = false;  // work that abandon() may end
    bool failed = false;
  };
  // Reaps the children that have exited, and starts those whose turn it is.
  virtual Backlog backlog(bool capture_is_over) = 0;
  virtual void abandon() = 0;
};

// The files and the server that the request names. Throws if a file cannot be written.
std::unique_ptr<Outputs> file_outputs(const Request& request, Observer& observer);

}  // namespace skewless::session
