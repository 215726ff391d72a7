// Text for stdout that fits the terminal. A pipe gets it whole and plain.
#pragma once

#include <string_view>

#include "read/report/text_writer.h"

namespace skewless::cli {

// Writes to stdout, or throws.
void print(std::string_view text);

// It uses bold and dim text on a terminal, unless NO_COLOR is set.
report::TextWriter stdout_writer();

}  // namespace skewless::cli
