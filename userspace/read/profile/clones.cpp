#include "read/profile/clones.h"

#include <algorithm>
#include <array>

namespace skewless::profile {
namespace {

// Suffixes such as ".resume" and "._omp_fn.0" are not here: they mark code with a job of its own.
constexpr std::array<std::string_view, 4> kBareSuffixes{".cold", ".warm", ".eh", ".localalias"};
constexpr std::array<std::string_view, 13> kNumberedSuffixes{
    ".cold", ".part",  ".isra",   ".constprop", ".lto_priv",    ".llvm", ".localalias",
    ".org",  ".clone", ".__uniq", ".__part",    ".specialized", ".hot"};

std::string_view without_known_suffixes(std::string_view name) {
  for (;;) {
    const std::size_t last_dot = name.rfind('.');
    if (last_dot == std::string_view::npos) return name;
    const bool numbered =
        last_dot + 1 < name.size() && name.find_first_not_of("0123456789", last_dot + 1) == std::string_view::npos;
    const std::size_t start = numbered && last_dot > 0 ? name.rfind('.', last_dot - 1) : last_dot;
    if (start == std::string_view::npos) return name;
    const std::string_view word = numbered ? name.substr(start, last_dot - start) : name.substr(start);
    if ((numbered ? std::ranges::count(kNumberedSuffixes, word) : std::ranges::count(kBareSuffixes, word)) == 0)
      return name;
    name = name.substr(0, start);
  }
}

}  // namespace

std::string without_clone_suffix(std::string_view name) {
  // The demangler puts all of a symbol's suffixes into one pair of parentheses.
  if (const std::size_t open = name.ends_with(')') ? name.rfind(" (.") : 0;
      open != 0 && open != std::string_view::npos) {
    const std::string_view kept = without_known_suffixes(name.substr(open + 2, name.size() - open - 3));
    std::string plain(name.substr(0, open));
    return kept.empty() ? plain : plain.append(" (").append(kept).append(")");
  }
  const std::string_view plain = without_known_suffixes(name);
  return std::string(plain.empty() ? name : plain);
}

std::string_view bare_name(std::string_view function) {
  const std::string_view name = function.substr(0, function.find_first_of("<(", 1));
  return name.starts_with('<') ? name : name.substr(name.rfind(' ') + 1);
}

}  // namespace skewless::profile
