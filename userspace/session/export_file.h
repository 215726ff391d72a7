#pragma once

#include "export/formats.h"
#include "session/observer.h"

namespace skewless::session {

// Writes the profile in the format of the file's name, and publishes the file.
void export_file(const profile::Profile& profile, OutputFile& file, const exporting::Options& options,
                 Observer& observer);

}  // namespace skewless::session
