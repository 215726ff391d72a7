#include "session/push.h"

#include <algorithm>

#include "export/pprof.h"
#include "profile/load.h"
#include "share/pyroscope.h"

namespace skewless::session {

void push_recording(int fd, const std::string& name, const std::string& url) {
  const profile::Profile profile = profile::load(fd, name, {.timeline = false});
  const recording::Capture& capture = profile.account.capture;
  const bool one_program = capture.target != "all processes" && !capture.target.starts_with("cgroup ");
  share::push({.url = url,
               .labels = capture.labels,
               .default_service_name =
                   one_program && !profile.processes.empty() ? profile.processes.front().name : capture.host,
               .start_unix = capture.start_unix,
               .end_unix = capture.start_unix + (profile.end - capture.start),
               .frequency = capture.frequency,
               .pprof = exporting::pprof(profile)});
}

}  // namespace skewless::session
