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
  std::map<std::pair<std::string_view, analysis::CallId>, std::uint64_t> lines;
  for (const profile::Tally& tally : profile.tallies)
    lines[{profile.threads[tally.thread].name, tree.call_of(tally.stack)}] += tally.periods;

  std::vector<std::string> names = profile::distinct_names(profile.functions);
  for (std::size_t id = 0; id < names.size(); ++id) {
    const profile::Function& function = profile.functions[id];
    names[id] =
        ";" + without_semicolons(function.kind == profile::CodeKind::kernel ? function.shown() + "_[k]" : names[id]);
  }

  std::string text;
  std::vector<profile::FunctionId> path;
  for (const auto& [key, count] : lines) {
    text += without_semicolons(std::string(key.first));
    for (analysis::CallId id = key.second; id != 0; id = tree.calls()[id].caller)
      path.push_back(tree.calls()[id].function);
    for (; !path.empty(); path.pop_back()) text += names[path.back()];
    text += fmt::format(" {}\n", count);
    if (text.size() > 64 * kKiB) sink(std::exchange(text, {}));
  }
  sink(text);
}

}  // namespace skewless::formats
