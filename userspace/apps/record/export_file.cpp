#include "apps/record/export_file.h"

namespace skewless::session {

void export_file(const profile::Profile& profile, OutputFile& file, const formats::Options& options,
                 Observer& observer) {
  observer.status("writing " + file.path());
  const std::string warning = formats::write(profile, file, options);
  file.publish();
  observer.status("");
  if (!warning.empty()) observer.notice(warning);
}

}  // namespace skewless::session
