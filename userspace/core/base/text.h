// Text that comes from users and from the programs that they profile.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace skewless {

// Valid UTF-8 with no control characters, safe for a terminal or a line of a file. Other bytes become "\xNN", and
// characters that reorder text or cannot be seen become "\uNNNN".
std::string printable(std::string_view bytes);

// "0a1b": bytes in hexadecimal, as build ids are written.
std::string to_hex(std::string_view bytes);

// Words as one would type them into a shell.
std::string shell_words(std::span<const std::string> words);

}  // namespace skewless
