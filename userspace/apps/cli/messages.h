// What a command prints. Results go to stdout, fitted to a terminal. Messages go to stderr, and whatever they quote
// stays text.
#pragma once

#include <string_view>

#include "read/report/text_writer.h"

namespace skewless::cli {

// "skewless: TEXT", on a line of its own.
void say(std::string_view text);

// Its lines, cut to fit a terminal.
void say_table(const report::Table& table);

// A line that the next status or message replaces; an empty one clears it. Shown on a terminal only.
void show_status(std::string_view text);

// Writes to stdout, or throws.
void print(std::string_view text);

// It uses bold and dim text on a terminal, unless NO_COLOR is set.
report::TextWriter stdout_writer();

}  // namespace skewless::cli
