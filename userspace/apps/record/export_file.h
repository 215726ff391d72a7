#pragma once

#include "apps/record/observer.h"
#include "read/formats/formats.h"

namespace skewless::session {

// Writes the profile in the format of the file's name, and publishes the file.
void export_file(const profile::Profile& profile, OutputFile& file, const formats::Options& options,
                 Observer& observer);

}  // namespace skewless::session
