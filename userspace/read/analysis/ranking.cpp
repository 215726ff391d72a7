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

class Ranker {
 public:
  Ranker(const profile::Profile& profile, const RankingScope& scope, Ranked what)
      : profile_(profile), scope_(scope), what_(what), functions_(profile.functions.size()) {
    for (const FunctionName& call : scope.calls) {
      const auto found = std::ranges::find_if(profile.functions, [&](const profile::Function& function) {
        return function.name == call.name && name_in(profile, function) == call;
      });
      calls_.push_back(static_cast<profile::FunctionId>(found - profile.functions.begin()));
    }
  }

  void add(const profile::Tally& tally) {
    const profile::Thread& thread = profile_.threads[tally.thread];
    const profile::Process& process = profile_.processes[thread.process];
    if ((scope_.pid != 0 && scope_.pid != process.pid) || (scope_.tid != 0 && scope_.tid != thread.tid)) return;
    profile_.read_functions(tally.stack, stack_);
    for (std::size_t depth = 0; depth + calls_.size() <= stack_.size(); ++depth) {
      if (!std::equal(calls_.begin(), calls_.end(), stack_.begin() + static_cast<std::ptrdiff_t>(depth))) continue;
      if (what_ != Ranked::functions) return add_task(process, thread, tally.periods, depth == 0);
      if (depth + calls_.size() == stack_.size()) return;
      Counts& counts = functions_[stack_[depth + calls_.size()]];
      if (depth == 0) counts.self += tally.periods;
      if (depth == 0 && calls_.empty()) lines_.add(profile_, tally);
      // A recursive function counts once for each sample.
      if (std::exchange(counts.last, &tally) != &tally) counts.total += tally.periods;
    }
  }

  std::vector<RankedRow> rows() const {
    std::vector<RankedRow> rows;
    rows.reserve(tasks_.size());
    for (const auto& [ids, row] : tasks_) rows.push_back(row);
    for (std::size_t id = 0; id < functions_.size(); ++id) {
      const profile::Function& function = profile_.functions[id];
      if (functions_[id].total > 0)
        rows.push_back({name_in(profile_, function), 0, 0, functions_[id].self, functions_[id].total,
                        lines_.of(static_cast<profile::FunctionId>(id))});
    }
    return rows;
  }

 private:
  struct Counts {
    std::uint64_t self = 0;
    std::uint64_t total = 0;
    const profile::Tally* last = nullptr;
  };

  void add_task(const profile::Process& process, const profile::Thread& thread, std::uint64_t periods, bool is_self) {
    const Pid tid = what_ == Ranked::threads ? thread.tid : 0;
    RankedRow& row = tasks_[{process.pid, tid}];
    row = {tid != 0 ? FunctionName{thread.name, process.name} : FunctionName{process.name, ""}, process.pid, tid,
           row.self + (is_self ? periods : 0), row.total + periods};
  }

  const profile::Profile& profile_;
  const RankingScope& scope_;
  Ranked what_;
  std::vector<profile::FunctionId> calls_;  // one that the profile lacks has an id that no frame has
  std::vector<profile::FunctionId> stack_;  // the innermost first
  std::vector<Counts> functions_;
  ScriptLines lines_;
  std::map<std::pair<Pid, Pid>, RankedRow> tasks_;
};

}  // namespace

std::vector<RankedRow> rank(const profile::Profile& profile, const RankingScope& scope, Ranked what, RankBy order) {
  Ranker ranker(profile, scope, what);
  for (const profile::Tally& tally : profile.tallies) ranker.add(tally);
  std::vector<RankedRow> rows = ranker.rows();
  std::ranges::stable_sort(rows, std::greater{}, [order](const RankedRow& row) {
    return order == RankBy::self ? std::pair(row.self, row.total) : std::pair(row.total, row.self);
  });
  return rows;
}

}  // namespace skewless::analysis
