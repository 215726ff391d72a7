// A recording that can be given to strangers.
#pragma once

#include <string>
#include <vector>

#include "core/base/sink.h"
#include "core/recording/records.h"

namespace skewless::formats {

// Writes the recording in `fd`, and then `new_names`, without arguments, folders, the host's name or kernel addresses.
// What this version cannot read is left out, since it could hold any of them: the result is a warning of that, or
// empty.
std::string write_redacted(int fd, const std::string& name, const std::vector<recording::Record>& new_names,
                           const Sink& sink);

}  // namespace skewless::formats
