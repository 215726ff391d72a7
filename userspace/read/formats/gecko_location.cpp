// The reader tells a frame's kind from its text alone: "0x..." is an address, "NAME (in LIBRARY)" is native code,
// "NAME (URL:LINE)" is JavaScript, and the rest is a label. No name may pass for another kind.
#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "read/formats/gecko_document.h"

namespace skewless::formats::gecko {
namespace {

using boost::replace_all_copy;

// The reader's patterns stop at these two, which JavaScript takes for line ends.
std::string on_one_line(const std::string& text) {
  return replace_all_copy(replace_all_copy(text, "\u2028", "\\u2028"), "\u2029", "\\u2029");
}

// A no-break space looks the same, and matches no pattern.
std::string inert_name(const std::string& name) {
  return (name.starts_with("0x") ? "\u00a0" : "") + replace_all_copy(on_one_line(name), " (in ", "\u00a0(in ");
}

std::string inert_url(const std::string& url) {
  if (url.empty()) return "[unknown]";
  return (url.starts_with("in ") ? "./" : "") +
         replace_all_copy(replace_all_copy(on_one_line(url), " (", "\u00a0("), " -> ", "\u00a0-> ");
}

std::string inert_library(std::string name) {
  std::ranges::replace(name, '(', '[');
  std::ranges::replace(name, ')', ']');
  return on_one_line(name);
}

}  // namespace

std::string location_of(const profile::Profile& profile, const profile::Function& function) {
  const std::string& file = profile.files[function.file];
  if (function.is_label()) return function.name;
  if (function.kind == profile::CodeKind::javascript)
    return fmt::format("{} ({}:{})", inert_name(function.name), inert_url(file), function.line);
  const bool by_file = function.kind == profile::CodeKind::script && !file.empty();
  const bool is_distinct = by_file && file.ends_with(function.place);
  return fmt::format("{} (in {})", inert_name(is_distinct ? function.name : function.shown()),
                     inert_library(by_file ? file : function.library));
}

}  // namespace skewless::formats::gecko
