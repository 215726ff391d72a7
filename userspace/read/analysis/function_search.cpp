#include "read/analysis/function_search.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>

#include "core/base/text.h"
#include "read/profile/clones.h"

namespace skewless::analysis {
namespace {

// "a::f" for "a::f(int (*)()) const". Go's "main.(*T).f" has no parameters.
std::string_view without_parameters(std::string_view name) {
  std::size_t at = name.rfind(')');
  if (at == std::string_view::npos || name.find_first_of(".:>]}", at) != std::string_view::npos) return name;
  for (int depth = 0; at > 0; --at) {
    depth += name[at] == ')' ? 1 : name[at] == '(' ? -1 : 0;
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

bool ends_with_member(std::string_view name, std::string_view member) {
  return name.size() > member.size() && name.ends_with(member) &&
         std::string_view(":.#\\ ").find(name[name.size() - member.size() - 1]) != std::string_view::npos;
}

}  // namespace

bool Candidate::has(profile::FunctionId function) const { return std::ranges::count(functions, function) > 0; }

std::vector<Candidate> find_functions(const profile::Profile& profile, std::string_view wanted) {
  const std::string part = profile::without_clone_suffix(printable(wanted));
  using Rule = std::function<bool(const profile::Function&)>;
  const Rule rules[]{
      [&](const auto& function) { return function.is_called(part) || function.is_called(wanted); },
      [&](const auto& function) { return ends_with_member(without_parameters(function.name), part); },
      [&](const auto& function) { return without_parameters(function.name).find(part) != std::string_view::npos; },
      [&](const auto& function) { return strcasestr(function.shown().c_str(), part.c_str()) != nullptr; }};

  std::vector<FunctionTotals> sampled = function_totals(profile);
  std::ranges::stable_sort(sampled, std::greater{}, &FunctionTotals::total);
  std::vector<Candidate> candidates;
  std::map<std::string, std::size_t> places;
  for (const Rule& rule : rules) {
    const bool whole_name = &rule == &rules[0];
    for (const FunctionTotals& totals : sampled) {
      const profile::Function& function = profile.functions[totals.function];
      if (!rule(function)) continue;
      std::string name(whole_name ? std::string_view(part) : without_parameters(function.name));
      if (!function.place.empty()) name = function.shown();
      const auto [place, is_new] = places.try_emplace(name, candidates.size());
      if (is_new) candidates.push_back({.name = name});
      candidates[place->second].total += totals.total;
      candidates[place->second].functions.push_back(totals.function);
    }
    if (!candidates.empty()) break;
  }
  std::ranges::stable_sort(candidates, std::greater{}, &Candidate::total);
  return candidates;
}

}  // namespace skewless::analysis
