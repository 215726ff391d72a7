// A script may be named by a URL, which can hold its whole text, a token or a password. None of that is stored or
// shown.
#pragma once

#include <string>
#include <string_view>

#include "core/recording/records.h"

namespace skewless::recording {

// Without a data: URL's content, and without any other's credentials, query and fragment.
std::string without_url_secrets(std::string_view file);

// Likewise for a function's file, and for its name, in which some runtimes repeat the file.
SourceFrame without_url_secrets(SourceFrame frame);

}  // namespace skewless::recording
