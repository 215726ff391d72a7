#include "read/profile/namesakes.h"

#include <fmt/format.h>

#include <map>
#include <set>
#include <unordered_map>

#include "core/base/strings.h"

namespace skewless::profile {
namespace {

// "b/c.py" for two parts of "/a/b/c.py".
std::string_view last_parts(std::string_view path, std::size_t parts) {
  std::size_t start = path.size();
  for (; parts > 0; --parts) {
    start = start == 0 ? std::string_view::npos : path.rfind('/', start - 1);
    if (start == std::string_view::npos) return path;
  }
  return path.substr(start + 1);
}

// For each path, the shortest end that no other has.
std::map<std::string_view, std::string_view> shortest_ends(std::set<std::string_view> paths) {
  std::map<std::string_view, std::string_view> ends;
  for (std::size_t parts = 1; !paths.empty(); ++parts) {
    std::map<std::string_view, std::size_t> uses;
    for (const std::string_view path : paths) ++uses[last_parts(path, parts)];
    std::erase_if(paths, [&](std::string_view path) {
      const std::string_view end = last_parts(path, parts);
      return uses[end] == 1 && ends.emplace(path, end).second;
    });
  }
  return ends;
}

void place(const std::vector<Function*>& group, std::span<const std::string> files) {
  std::map<std::string_view, std::set<std::uint32_t>> lines;
  std::map<std::pair<FileId, std::uint32_t>, std::set<std::uint32_t>> columns;
  std::set<std::string_view> paths;
  for (const Function* function : group) {
    if (function->column != 0) columns[{function->file, function->line}].insert(function->column);
    lines[files[function->file]].insert(function->first_line());
    paths.insert(files[function->file]);
  }
  // An interpreter and its JIT may both have one function.
  const auto shares_line = [&](const Function* function) {
    return columns[{function->file, function->line}].size() > 1;
  };
  if (lines.size() == 1 && lines.begin()->second.size() == 1 && !shares_line(group.front())) return;
  const auto ends = shortest_ends(std::move(paths));
  for (Function* function : group) {
    const std::string& path = files[function->file];
    function->place = ends.at(path);
    if (function->place != path) function->place.insert(0, opening_of(path));
    if (lines[path].size() > 1 || shares_line(function)) function->place += fmt::format(":{}", function->first_line());
    if (shares_line(function)) function->place += fmt::format(":{}", function->column);
  }
}

// Every program has these, and they are told apart by the process.
bool is_entry_point(const Function& function) {
  return !function.is_script() && (function.name == "main" || function.name == "_start");
}

}  // namespace

std::uint64_t identity_of(const Function& function, std::span<const std::string> files) {
  std::string_view path;
  if (function.has_place()) {
    path = files[function.file];
    // Units that were compiled in different folders spell one header's relative path differently.
    if (!function.is_script() && !path.starts_with('/')) path = base_name(path);
  }
  const std::hash<std::string_view> hash;
  const std::uint64_t identity =
      mixed(mixed(hash(function.name), hash(function.library)), static_cast<std::uint64_t>(function.kind));
  return function.has_place()
             ? mixed(mixed(identity, hash(path)), std::uint64_t{function.column} << 32 | function.first_line())
             : identity;
}

std::string_view opening_of(std::string_view path) {
  std::string_view rest = path;
  while (take_prefix(rest, {"(eval at ", "<internal:"})) continue;
  return path.substr(0, path.size() - rest.size());
}

std::string short_file_name(std::string_view path) {
  const std::string_view opening = opening_of(path);
  return std::string(opening).append(base_name(path.substr(opening.size())));
}

void place_namesakes(std::span<Function> functions, std::span<const std::string> files) {
  std::set<std::string_view> placed_names;
  for (const Function& function : functions)
    if (function.has_place()) placed_names.insert(function.name);
  std::map<std::pair<std::string_view, std::string_view>, std::vector<Function*>> groups;
  for (Function& function : functions) {
    function.place.clear();
    if (function.is_label() || !placed_names.contains(function.name)) continue;
    groups[{function.name, function.is_script() ? std::string_view() : function.library}].push_back(&function);
  }
  for (const auto& [name, group] : groups)
    if (group.size() > 1) place(group, files);
}

std::vector<std::string> distinct_names(std::span<const Function> functions) {
  struct Homes {
    std::string_view first;
    bool several = false;
  };
  std::vector<std::string> names;
  names.reserve(functions.size());
  std::unordered_map<std::string, Homes> in_user_code;
  for (const Function& function : functions) {
    names.push_back(function.shown());
    if (function.kind == CodeKind::kernel || is_entry_point(function)) continue;
    const std::string_view home = function.is_script() ? std::string_view() : function.library;
    Homes& homes = in_user_code.try_emplace(names.back(), Homes{home}).first->second;
    homes.several |= homes.first != home;
  }
  for (std::size_t id = 0; id < functions.size(); ++id) {
    const Function& function = functions[id];
    const auto homes = in_user_code.find(names[id]);
    if (homes == in_user_code.end() || function.is_script() || function.is_label() || is_entry_point(function))
      continue;
    if (homes->second.several || function.kind == CodeKind::kernel) names[id] += " (" + function.library + ")";
  }
  return names;
}

std::vector<std::string> lasting_names(const Profile& profile) {
  std::vector<std::string> names;
  names.reserve(profile.functions.size());
  for (const Function& function : profile.functions) {
    const std::string file = short_file_name(profile.files[function.file]);
    // "(anonymous)", "f.<locals>.<lambda>", "{closure}", "block in f"
    const bool is_unnamed =
        function.name.find_last_of(")>}") == function.name.size() - 1 || function.name.starts_with("block ");
    // A Java method's name holds its class.
    if (!function.is_script() || file.empty() || file.ends_with(".java"))
      names.push_back(function.name);
    else if (is_unnamed && function.line > 1)
      names.push_back(fmt::format("{} ({}:{})", function.name, file, function.line));
    else
      names.push_back(fmt::format("{} ({})", function.name, file));
  }
  return names;
}

}  // namespace skewless::profile
