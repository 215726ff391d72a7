#include "read/page/flame_style.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>

namespace skewless::page {
namespace {

using Rgb = std::array<unsigned, 3>;
constexpr std::array kLibraryTones{Rgb{132, 188, 238}, Rgb{134, 214, 194}, Rgb{180, 160, 234}, Rgb{238, 156, 176},
                                   Rgb{196, 206, 122}};

Rgb tone_of(profile::CodeKind kind) {
  switch (kind) {
    case profile::CodeKind::native: return {172, 184, 200};
    case profile::CodeKind::kernel: return {248, 172, 120};
    case profile::CodeKind::javascript: return {246, 218, 108};
    case profile::CodeKind::script: return {156, 216, 136};
    case profile::CodeKind::waiting: return {204, 190, 170};
    default: return {200, 200, 200};
  }
}

std::string lightened(const Rgb& tone, std::size_t percent) {
  const auto part = [&](std::size_t index) { return tone[index] + (255 - tone[index]) * percent / 100; };
  return fmt::format("#{:02x}{:02x}{:02x}", part(0), part(1), part(2));
}

bool ends_in_identifier(const std::string& text) {
  return !text.empty() && (std::isalnum(static_cast<unsigned char>(text.back())) != 0 || text.back() == '_');
}

// The length of the bracketed group at the front, or of all the text if it is never closed.
std::size_t group_length(std::string_view text) {
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '(' || text[at] == '<') ++depth;
    const bool closes = text[at] == ')' || (text[at] == '>' && text[at - 1] != '-');
    if (closes && --depth == 0) return at + 1;
  }
  return text.size();
}

struct BareName {
  std::string text;                      // without parameters and template arguments
  std::vector<std::size_t> part_starts;  // after each namespace, class or package
};

BareName bare_name(std::string_view name, char separator) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  BareName bare;
  bool in_operator_name = false;
  while (!name.empty()) {
    std::size_t length = 1;
    bool kept = true;
    if (name.starts_with(kAnonymous)) {
      length = kAnonymous.size();
      kept = false;
    } else if (bare.text.ends_with("operator") && !in_operator_name) {
      length = name.starts_with("()") ? 2 : std::min(name.find_first_not_of("<>=-"), name.size());
      in_operator_name = true;
    } else if (name.front() == '(' || name.front() == '<') {
      // Brackets that follow no name are one themselves: Go's "(*T)", Rust's "<T as Trait>", "(anonymous)".
      kept = !ends_in_identifier(bare.text) && !in_operator_name;
      length = group_length(name);
      if (name.substr(length).starts_with(" const")) length += std::string_view(" const").size();
    } else if (name.starts_with("::") || name.front() == separator) {
      length = name.front() == separator ? 1 : 2;
      if (length < name.size()) bare.part_starts.push_back(bare.text.size() + length);
      in_operator_name = false;
    }
    if (kept) bare.text += name.substr(0, length);
    name.remove_prefix(length);
  }
  return bare;
}

}  // namespace

Palette::Palette(const profile::Profile& profile) {
  std::map<std::string, std::uint64_t> self;
  for (const profile::Tally& tally : profile.tallies)
    if (const profile::Function& function = profile.functions[profile.innermost(tally).function];
        function.kind == profile::CodeKind::native)
      self[function.library] += tally.periods;
  for (const auto& [library, periods] : self) libraries_.push_back(library);
  std::ranges::stable_sort(libraries_, std::greater{}, [&](const std::string& library) { return self[library]; });
  libraries_.resize(std::min(libraries_.size(), kLibraryTones.size()));

  for (const std::string& library : libraries_)
    legend_.push_back({library, lightened(kLibraryTones[legend_.size()], 0)});
  std::set<profile::CodeKind> kinds;
  for (const profile::Function& function : profile.functions) kinds.insert(function.kind);
  for (const profile::CodeKind kind : kinds)
    if (kind != profile::CodeKind::native && kind != profile::CodeKind::label)
      legend_.push_back({std::string(name_of(kind)), lightened(tone_of(kind), 0)});
}

std::string Palette::color_of(const profile::Function& function) const {
  const auto library = std::ranges::find(libraries_, function.library);
  const bool has_own_hue = function.kind == profile::CodeKind::native && library != libraries_.end();
  // Shades tell neighbours apart.
  return lightened(
      has_own_hue ? kLibraryTones[static_cast<std::size_t>(library - libraries_.begin())] : tone_of(function.kind),
      std::hash<std::string>{}(function.name) % 40);
}

std::vector<std::string> shorter_names(const profile::Function& function) {
  if (function.is_label() || function.kind == profile::CodeKind::javascript) return {};
  if (function.name.starts_with(function.library + "+0x")) return {function.name.substr(function.library.size())};
  const BareName bare = bare_name(function.name, function.is_script() ? '.' : '/');
  std::vector<std::string> names;
  if (!bare.text.empty() && bare.text != function.name) names.push_back(bare.text);
  for (const std::size_t parts : {std::size_t{2}, std::size_t{1}})
    if (parts <= bare.part_starts.size())
      if (std::string name = bare.text.substr(bare.part_starts[bare.part_starts.size() - parts]); !name.empty())
        names.push_back(std::move(name));
  return names;
}

}  // namespace skewless::page
