#include "cli/report_text.h"

#include <algorithm>

#include "analysis/breakdown.h"
#include "base/text.h"
#include "cli/table.h"
#include "profile/account_text.h"

namespace skewless::cli {
namespace report_text {
namespace {

using Cells = std::vector<std::string>;
using std::to_string;

std::string time_text(Nanos time) { return profile::duration_text(static_cast<double>(time)); }

class Report {
 public:
  Report(const profile::Profile& profile, const ReportViews& views)
      : profile_(profile), account_(profile.account), views_(views), tree_(profile), total_(profile.total_periods()) {}

  void print() const {
    account();
    const bool overview = !views_.tree && views_.callers_of.empty() && views_.by.empty();
    if (overview) {
      functions();
      markers();
      missing_symbols();
      holes();
    }
    if (views_.by.contains("process")) processes();
    if (views_.by.contains("thread") || overview) threads();
    if (views_.by.contains("library")) libraries();
    if (views_.by.contains("line")) lines();
    if (!views_.callers_of.empty()) callers();
    if (views_.tree) tree();
  }

 private:
  std::string share(std::uint64_t periods) const { return profile::percent_text(periods, total_); }

  template <typename Items, typename CellsOf>
  void table(std::string_view title, Cells headings, std::size_t numbers, const Items& items, CellsOf cells_of) const {
    if (items.empty()) return;
    Table table(std::move(headings), numbers);
    const std::size_t shown = std::min(items.size(), views_.top);
    for (std::size_t i = 0; i < shown; ++i) table.add(cells_of(items[i]));
    table.print(title, items.size() - shown);
  }

  void account() const {
    print_heading(account_.capture.target);
    for (const profile::AccountLine& line : profile::describe(account_)) print_topic(line.topic, line.text);
    for (const recording::Label& label : account_.capture.labels) print_topic("label", label.key + "=" + label.value);
    for (const std::string& notice : account_.notices) print_topic("notice", notice);
    if (profile_.filtered) print_topic("narrowed", fmt::format("to {} samples; shares below are of these", total_));
  }

  void functions() const {
    std::vector<analysis::FunctionTotals> totals = tree_.functions();
    const auto print_table = [&](const char* title, const std::vector<analysis::FunctionTotals>& rows) {
      table(title, {"self", "samples", "total", "samples", "library", "function"}, 4, rows, [&](const auto& row) {
        const profile::Function& function = profile_.functions[row.function];
        return Cells{share(row.self),      to_string(row.self), share(row.total),
                     to_string(row.total), function.library,    function.name};
      });
    };
    print_table("Functions by self time",
                {totals.begin(), std::ranges::find(totals, 0U, &analysis::FunctionTotals::self)});
    std::ranges::stable_sort(totals, std::greater{}, &analysis::FunctionTotals::total);
    print_table("Functions by total time", totals);
  }

  void markers() const {
    std::vector<std::pair<std::string, const profile::MarkerTotals*>> rows;
    rows.reserve(profile_.markers.size());
    for (const auto& [name, totals] : profile_.markers) rows.emplace_back(name, &totals);
    std::ranges::stable_sort(rows, std::greater{}, [](const auto& row) {
      return std::pair(row.second->durations.total(), row.second->count);
    });
    table("Markers", {"count", "total", "p50", "p90", "p99", "max", "name"}, 6, rows, [](const auto& row) {
      const profile::Distribution& durations = row.second->durations;
      const bool timed = durations.count() > 0;
      Cells cells{to_string(row.second->count), timed ? profile::duration_text(durations.total()) : "-"};
      for (const unsigned percent : {50U, 90U, 99U, 100U})
        cells.push_back(timed ? time_text(durations.percentile(percent)) : "-");
      cells.push_back(row.first);
      return cells;
    });
  }

  void missing_symbols() const {
    const std::vector<profile::MissingSymbols>& files = profile_.missing_symbols;
    std::set<std::string> remedies;
    table("Files with unnamed frames", {"self", "frames", "reason", "file"}, 2, files, [&](const auto& file) {
      remedies.insert(fmt::format("{}: {}", recording::name_of(file.reason), profile::remedy(profile_, file)));
      return Cells{profile::percent_text(file.self, account_.samples.recorded),
                   profile::percent_text(file.frames, account_.frames.total),
                   std::string(recording::name_of(file.reason)), profile_.libraries[file.library].path};
    });
    for (const std::string& remedy : remedies) print_topic("remedy", remedy);
  }

  void holes() const {
    struct Hole {
      Nanos start;
      Nanos length;
      std::string what;
    };
    std::vector<Hole> holes;
    holes.reserve(account_.gaps.size() + account_.losses.size() + account_.pauses.size());
    for (const profile::Gap& gap : account_.gaps)
      holes.push_back({gap.start, gap.end - gap.start, fmt::format("gap on CPU {}", gap.cpu)});
    for (const recording::Loss& loss : account_.losses)
      holes.push_back({loss.start, loss.end - loss.start, fmt::format("lost: {} {}", loss.count, name_of(loss.kind))});
    for (const recording::Pause& pause : account_.pauses)
      holes.push_back({pause.start, pause.end - pause.start, "pause"});
    std::ranges::stable_sort(holes, std::greater{}, &Hole::length);
    table("Gaps, losses and pauses", {"at", "length", "what"}, 2, holes, [&](const Hole& hole) {
      return Cells{fmt::format("{:.3f} s", to_seconds(hole.start - account_.capture.start)), time_text(hole.length),
                   hole.what};
    });
  }

  void processes() const {
    table("Processes", {"share", "samples", "pid", "process"}, 3, analysis::by_process(profile_),
          [&](const analysis::Share& row) {
            const profile::Process& process = profile_.processes[row.id];
            return Cells{
                share(row.periods), to_string(row.periods), to_string(process.pid),
                process.merged == 1 ? process.name : fmt::format("{} ({} merged)", process.name, process.merged)};
          });
  }

  void threads() const {
    const Cells headings{"share", "samples", "est. cost", "pid", "tid", "thread"};
    table("Threads", headings, 5, analysis::by_thread(profile_), [&](const analysis::Share& row) {
      const profile::Thread& thread = profile_.threads[row.id];
      const profile::Process& process = profile_.processes[thread.process];
      const double cost = profile::slowdown_percent(thread.samples, profile_.period(), thread.cost_ns);
      return Cells{
          share(row.periods),     to_string(row.periods), thread.samples > 0 ? fmt::format("{:.2f}%", cost) : "-",
          to_string(process.pid), to_string(thread.tid),  thread.name};
    });
  }

  void libraries() const {
    table("Libraries", {"self", "samples", "library"}, 2, analysis::by_library(profile_),
          [&](const analysis::LibraryShare& row) {
            return Cells{share(row.self), to_string(row.self), row.name};
          });
  }

  void lines() const {
    const std::vector<analysis::LineShare> rows = analysis::by_line(profile_);
    if (rows.empty()) print_topic("lines", "no sample has a source line. Build with -g, or pass --symbols DIR.");
    table("Source lines", {"self", "samples", "line", "function"}, 2, rows, [&](const analysis::LineShare& row) {
      const std::string& path = profile_.files[row.line.file];
      return Cells{share(row.self), to_string(row.self),
                   fmt::format("{}:{}", path.substr(path.rfind('/') + 1), row.line.line),
                   profile_.functions[row.line.function].name};
    });
  }

  void callers() const {
    const std::vector<analysis::Share> rows = callers_of(profile_, tree_, views_.callers_of);
    const std::string name = printable(views_.callers_of);
    if (rows.empty()) print_topic("callers", "no sampled stack has a call to " + name);
    table("Callers of " + name, {"share", "samples", "library", "caller"}, 2, rows, [&](const analysis::Share& row) {
      const profile::Function& function = profile_.functions[row.id];
      return Cells{share(row.periods), to_string(row.periods), function.library, function.name};
    });
  }

  void tree() const {
    constexpr std::size_t kDeepestIndent = 24;
    const std::vector<std::vector<analysis::CallId>> callees = tree_.callees();
    Table table({"total", "samples", "self", "function"}, 3);
    std::vector<std::pair<analysis::CallId, std::size_t>> pending{{0, 0}};
    while (!pending.empty()) {
      const auto [id, depth] = pending.back();
      pending.pop_back();
      const analysis::Call& call = tree_.calls()[id];
      if (100 * static_cast<double>(call.total) < views_.tree_min_percent * static_cast<double>(total_)) continue;
      for (auto callee = callees[id].rbegin(); callee != callees[id].rend(); ++callee)
        pending.emplace_back(*callee, depth + 1);
      if (id == 0) continue;
      // Deeper than that, a number takes over, or the names would leave the screen.
      const std::string indent =
          depth <= kDeepestIndent ? std::string(depth - 1, ' ') : fmt::format("{:>{}} ", depth, kDeepestIndent - 1);
      table.add({share(call.total), to_string(call.total), share(call.self),
                 indent + profile_.functions[call.function].name});
    }
    table.print(fmt::format("Call tree, down to {}%", views_.tree_min_percent));
  }

  const profile::Profile& profile_;
  const profile::Account& account_;
  const ReportViews& views_;
  analysis::CallTree tree_;
  std::uint64_t total_;
};

}  // namespace
}  // namespace report_text

void print_report(const profile::Profile& profile, const ReportViews& views) {
  report_text::Report(profile, views).print();
}

}  // namespace skewless::cli
