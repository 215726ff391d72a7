// The reader tells a frame's kind from its text alone: "0x..." is an address, "NAME (in LIBRARY)" is native code,
// "NAME (URL:LINE)" is JavaScript, and the rest is a label. No name may pass for another kind.
#include <algorithm>

#include "read/formats/gecko_document.h"

namespace skewless::formats::gecko {
namespace {

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

// The reader's patterns stop at these two, which JavaScript takes for line ends.
std::string on_one_line(std::string text) {
  return replaced(replaced(std::move(text), "\u2028", "\\u2028"), "\u2029", "\\u2029");
}

// A no-break space looks the same, and matches no pattern.
std::string inert_name(const std::string& name) {
  return (name.starts_with("0x") ? "\u00a0" : "") + replaced(on_one_line(name), " (in ", "\u00a0(in ");
}

std::string inert_url(const std::string& url) {
  if (url.empty()) return "[unknown]";
  return (url.starts_with("in ") ? "./" : "") +
         replaced(replaced(on_one_line(url), " (", "\u00a0("), " -> ", "\u00a0-> ");
}

std::string inert_library(std::string name) {
  std::ranges::replace(name, '(', '[');
  std::ranges::replace(name, ')', ']');
  return on_one_line(std::move(name));
}

}  // namespace

std::string location_of(const profile::Profile& profile, const profile::Function& function) {
  const std::string& file = profile.files[function.file];
  if (function.is_label()) return function.name;
  if (function.kind == profile::CodeKind::javascript)
    return fmt::format("{} ({}:{})", inert_name(function.name), inert_url(file), function.line);
  const bool by_file = function.kind == profile::CodeKind::script && !file.empty();
  return fmt::format("{} (in {})", inert_name(function.name), inert_library(by_file ? file : function.library));
}

}  // namespace skewless::formats::gecko
