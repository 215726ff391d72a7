// Messages for the user. They go to stderr, and whatever they quote stays text.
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

}  // namespace skewless::cli
