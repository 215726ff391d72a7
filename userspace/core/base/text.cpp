#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/nowide/utf/utf.hpp>
#include <cctype>

namespace skewless {

namespace {

// These change the order in which the text around them is shown, or hide text.
bool is_deceptive(std::uint32_t point) {
  return point == 0x61c || point == 0x200b || point == 0x200e || point == 0x200f ||
         (point >= 0x202a && point <= 0x202e) || (point >= 0x2060 && point <= 0x206f);
}

}  // namespace

std::string printable(std::string_view bytes) {
  namespace utf = boost::nowide::utf;
  if (std::ranges::all_of(bytes, [](char byte) { return byte >= ' ' && byte <= '~'; })) return std::string(bytes);
  std::string text;
  text.reserve(bytes.size());
  for (const char *at = bytes.data(), *end = at + bytes.size(); at != end;) {
    const char* next = at;
    const utf::code_point point = utf::utf_traits<char>::decode(next, end);
    const bool control = point < 0x20 || (point >= 0x7f && point < 0xa0);
    if (control || point == utf::illegal || point == utf::incomplete) {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(*at++));
    } else if (is_deceptive(point)) {
      text += fmt::format("\\u{:04x}", point);
      at = next;
    } else {
      text.append(at, next);
      at = next;
    }
  }
  return text;
}

std::string to_hex(std::string_view bytes) {
  const auto* first = reinterpret_cast<const unsigned char*>(bytes.data());
  return fmt::format("{:02x}", fmt::join(first, first + bytes.size(), ""));
}

std::string shell_words(std::span<const std::string> words) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("%+,-./:=@_").find(static_cast<char>(c)) != std::string_view::npos;
  };
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty()) line += ' ';
    const bool is_plain = !word.empty() && std::ranges::all_of(word, plain);
    line += is_plain ? word : "'" + boost::replace_all_copy(word, "'", "'\\''") + "'";
  }
  return line;
}

}  // namespace skewless
