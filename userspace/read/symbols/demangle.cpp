#include "read/symbols/demangle.h"

#include <llvm/Demangle/Demangle.h>

#include <algorithm>
#include <array>
#include <boost/nowide/utf/utf.hpp>
#include <charconv>
#include <iterator>
#include <optional>

namespace skewless::symbols {
namespace {

bool append_rust_escape(std::string& text, std::string_view escape) {
  static constexpr std::array<std::string_view, 8> kCodes{"SP", "BP", "RF", "LT", "GT", "LP", "RP", "C"};
  if (const auto* code = std::ranges::find(kCodes, escape); code != kCodes.end()) {
    text += "@*&<>(),"[code - kCodes.begin()];
    return true;
  }
  namespace utf = boost::nowide::utf;
  utf::code_point point = 0;
  if (!escape.starts_with('u') || std::from_chars(escape.begin() + 1, escape.end(), point, 16).ptr != escape.end() ||
      !utf::is_valid_codepoint(point))
    return false;
  utf::utf_traits<char>::encode(point, std::back_inserter(text));
  return true;
}

// Rust's older mangling is a C++ path that ends in a hash, with escapes for what C++ names cannot hold.
std::optional<std::string> tidy_legacy_rust(std::string_view path) {
  constexpr std::size_t kHashLength = 16;
  path = path.substr(0, path.find(" (."));
  const std::size_t hash = path.rfind("::h");
  if (hash == std::string_view::npos || path.size() - hash != 3 + kHashLength ||
      path.find_first_not_of("0123456789abcdef", hash + 3) != std::string_view::npos)
    return std::nullopt;
  path = path.substr(0, hash);
  std::string text;
  while (!path.empty()) {
    std::size_t used = 1;
    if (path.starts_with('$')) {
      used = path.find('$', 1) + 1;
      if (used == 0 || !append_rust_escape(text, path.substr(1, used - 2))) return std::nullopt;
    } else if (path.starts_with("..")) {
      text += "::";
      used = 2;
    } else if (!path.starts_with("_$") || !(text.empty() || text.ends_with("::"))) {
      text += path.front();
    }
    path.remove_prefix(used);
  }
  return text;
}

}  // namespace

std::string demangle(std::string_view symbol) {
  // Link-time optimization numbers the local functions that it shares between units.
  std::string mangled(symbol.substr(0, symbol.find(".llvm.")));
  std::string text;
  if (!(symbol.starts_with("_Z") || symbol.starts_with("_R")) || !llvm::nonMicrosoftDemangle(mangled.c_str(), text))
    return mangled;
  return symbol.starts_with("_ZN") ? tidy_legacy_rust(text).value_or(text) : text;
}

}  // namespace skewless::symbols
