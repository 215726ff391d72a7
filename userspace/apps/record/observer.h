// How a session tells its user what happens. It prints nothing itself.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/pipeline/collector.h"
#include "read/profile/profile.h"

namespace skewless::session {

// A numbered profile is finished in a forked child, which calls its own copy of the observer.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void notice(std::string_view text) = 0;
  // What only a user who asks for everything wants to hear.
  virtual void detail(std::string_view text) = 0;
  // What is being done now. An empty text says that it is over.
  virtual void status(std::string_view text) = 0;
  virtual void progress(Nanos elapsed, const pipeline::Progress& progress) = 0;
  // `files` are the outputs that were written, the recording first.
  virtual void finished(const profile::Profile& profile, const std::vector<std::string>& files) = 0;
};

}  // namespace skewless::session
