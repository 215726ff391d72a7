// Taking text apart.
#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

namespace skewless {

using Texts = std::initializer_list<std::string_view>;

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// What follows the last slash.
inline std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

inline bool contains_any(std::string_view text, Texts parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

template <typename Prefixes = Texts>
bool starts_with_any(std::string_view text, const Prefixes& prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

// Removes the first of the prefixes that the text has, and tells whether it had one.
inline bool take_prefix(std::string_view& text, Texts prefixes) {
  const auto* found = std::ranges::find_if(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
  if (found != prefixes.end()) text.remove_prefix(found->size());
  return found != prefixes.end();
}

// The text as it is if it does not end so.
inline std::string_view without_suffix(std::string_view text, std::string_view suffix) {
  return text.ends_with(suffix) ? text.substr(0, text.size() - suffix.size()) : text;
}

// Nothing unless all of the text is a number that fits. An integer may be given a base.
template <typename Number>
std::optional<Number> parse_number(std::string_view text, auto... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  return error == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace skewless
