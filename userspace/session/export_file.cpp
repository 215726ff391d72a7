#include "session/export_file.h"

namespace skewless::session {

void export_file(const profile::Profile& profile, OutputFile& file, const exporting::Options& options,
                 Observer& observer) {
  observer.status("writing " + file.path());
  const std::string warning = exporting::write(profile, file, options);
  file.publish();
  observer.status("");
  if (!warning.empty()) observer.notice(warning);
}

}  // namespace skewless::session
