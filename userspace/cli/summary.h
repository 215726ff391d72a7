#pragma once

#include <span>
#include <string>

#include "export/formats.h"

namespace skewless::cli {

// The end of `record`, to be called without privilege: loads the recording, writes and publishes each output, and says
// the summary. `recording_name` is for messages; the summary offers `report` on it only if it ends in ".skl" and
// exists. If an output fails, the others are still written and the summary is still said; then it throws.
void export_and_summarize(int recording_fd, const std::string& recording_name, std::span<OutputFile> outputs);

// One output, with a status line meanwhile.
void write_and_publish(const profile::Profile& profile, OutputFile& output, const exporting::Options& options = {});

}  // namespace skewless::cli
