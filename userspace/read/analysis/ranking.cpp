#include "read/analysis/ranking.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "read/analysis/script_lines.h"

namespace skewless::analysis {
namespace {

FunctionName name_in(const profile::Profile& profile, const profile::Function& function) {
  return {function.name, function.library,
          function.has_place()
              ? fmt::format("{}:{}:{}", profile.files[function.file], function.first_line(), function.column)
              : "",
          function.shown()};
}

struct FunctionCounts {
  std::uint64_t self = 0;
  std::uint64_t total = 0;
  const profile::Tally* last = nullptr;
};

// One that the profile lacks has an id that no frame has.
profile::FunctionId id_in(const profile::Profile& profile, const FunctionName& wanted) {
  const auto found = std::ranges::find_if(profile.functions, [&](const profile::Function& function) {
    return function.name == wanted.name && name_in(profile, function) == wanted;
  });
  return static_cast<profile::FunctionId>(found - profile.functions.begin());
}

}  // namespace

std::vector<RankedRow> rank(const profile::Profile& profile, const RankingScope& scope, Ranked what, By order) {
  std::vector<profile::FunctionId> calls(scope.calls.size()), stack;  // the innermost first
  std::ranges::transform(scope.calls, calls.begin(), [&](const FunctionName& call) { return id_in(profile, call); });
  std::vector<FunctionCounts> functions(profile.functions.size());
  std::map<std::pair<Pid, Pid>, RankedRow> tasks;
  ScriptLines lines;
  for (const profile::Tally& tally : profile.tallies) {
    const profile::Thread& thread = profile.threads[tally.thread];
    const profile::Process& process = profile.processes[thread.process];
    if ((scope.pid != 0 && scope.pid != process.pid) || (scope.tid != 0 && scope.tid != thread.tid)) continue;
    profile.read_functions(tally.stack, stack);
    for (std::size_t depth = 0; depth + calls.size() <= stack.size(); ++depth) {
      if (!std::equal(calls.begin(), calls.end(), stack.begin() + static_cast<std::ptrdiff_t>(depth))) continue;
      const std::uint64_t self = depth == 0 ? tally.periods : 0;
      if (what != Ranked::functions) {
        const Pid tid = what == Ranked::threads ? thread.tid : 0;
        RankedRow& row = tasks[{process.pid, tid}];
        row = {tid != 0 ? FunctionName{thread.name, process.name} : FunctionName{process.name, ""}, process.pid, tid,
               row.self + self, row.total + tally.periods};
        break;
      }
      if (depth + calls.size() == stack.size()) break;
      FunctionCounts& counts = functions[stack[depth + calls.size()]];
      counts.self += self;
      if (depth == 0 && calls.empty()) lines.add(profile, tally);
      // A recursive function counts once for each sample.
      if (std::exchange(counts.last, &tally) != &tally) counts.total += tally.periods;
    }
  }

  std::vector<RankedRow> rows;
  rows.reserve(tasks.size());
  for (const auto& [ids, row] : tasks) rows.push_back(row);
  for (profile::FunctionId id = 0; id < functions.size(); ++id)
    if (const FunctionCounts& counts = functions[id]; counts.total > 0)
      rows.push_back({name_in(profile, profile.functions[id]), 0, 0, counts.self, counts.total, lines.of(id)});
  std::ranges::stable_sort(rows, std::greater{}, [order](const RankedRow& row) {
    return order == By::self ? std::pair(row.self, row.total) : std::pair(row.total, row.self);
  });
  return rows;
}

}  // namespace skewless::analysis
