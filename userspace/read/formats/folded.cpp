#include "read/formats/writers.h"

#include <algorithm>

#include "read/analysis/call_tree.h"
#include "read/profile/namesakes.h"

namespace skewless::formats {
namespace {

// The format has no way to quote its separator.
std::string without_semicolons(std::string name) {
  std::ranges::replace(name, ';', ':');
  return name;
}

}  // namespace

void write_folded(const profile::Profile& profile, const Sink& sink) {
  const analysis::CallTree tree(profile);
  std::map<std::string_view, std::vector<std::pair<analysis::CallId, std::uint64_t>>> by_thread;
  for (const profile::Tally& tally : profile.tallies)
    by_thread[profile.threads[tally.thread].name].emplace_back(tree.call_of(tally.stack), tally.periods);

  std::vector<std::string> names = profile::distinct_names(profile.functions);
  for (std::size_t id = 0; id < names.size(); ++id) {
    const profile::Function& function = profile.functions[id];
    names[id] =
        ";" + without_semicolons(function.kind == profile::CodeKind::kernel ? function.shown() + "_[k]" : names[id]);
  }

  std::string text;
  std::vector<profile::FunctionId> path;
  for (auto& [thread, lines] : by_thread) {
    const std::string start = without_semicolons(std::string(thread));
    std::ranges::sort(lines);
    for (auto line = lines.begin(); line != lines.end();) {
      const analysis::CallId call = line->first;
      std::uint64_t count = 0;
      for (; line != lines.end() && line->first == call; ++line) count += line->second;
      text += start;
      for (analysis::CallId id = call; id != 0; id = tree.calls()[id].caller) path.push_back(tree.calls()[id].function);
      for (; !path.empty(); path.pop_back()) text += names[path.back()];
      text.append(1, ' ').append(std::to_string(count)).append(1, '\n');
      if (text.size() < 256 * kKiB) continue;
      sink(text);
      text.clear();
    }
  }
  sink(text);
}

}  // namespace skewless::formats
