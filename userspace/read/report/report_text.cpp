#include "read/report/report_text.h"

#include <algorithm>
#include <span>

#include "core/base/text.h"
#include "read/analysis/breakdown.h"
#include "read/analysis/script_lines.h"
#include "read/profile/clock_time.h"
#include "read/profile/event_text.h"
#include "read/profile/namesakes.h"
#include "read/profile/unread_runtimes.h"
#include "read/report/heap_report.h"
#include "read/report/parts.h"
#include "read/report/times.h"

namespace skewless::report {
namespace {

using Cells = std::vector<std::string>;
using std::to_string;

class Report {
 public:
  Report(const profile::Profile& profile, const ReportViews& views, const TextWriter& out)
      : profile_(profile), account_(profile.account), views_(views), out_(out) {}

  void write() const {
    account();
    const bool overview = !views_.tree && !views_.waits && !views_.critical_path && !views_.callers_of &&
                          !views_.callees_of && !views_.slowest && views_.by.empty();
    if (views_.slowest) write_slowest(profile_, views_, out_);
    if (views_.waits) write_waits(profile_, views_.top, out_);
    if (views_.critical_path) write_critical_path(profile_, views_.top, out_);
    if (overview) {
      if (account_.capture.off_cpu)
        running_and_waiting();
      else
        functions(total_);
      write_heap_overview(profile_, views_.top, out_);
      markers();
      missing_symbols();
      holes();
    }
    write_groups(profile_, views_, overview, out_);
    if (views_.by.contains("process")) processes();
    if (views_.by.contains("thread") || overview) threads();
    if (views_.by.contains("library")) libraries();
    if (views_.by.contains("line")) lines();
    if (views_.by.contains("stack")) write_heap_stacks(profile_, views_.top, out_);
    if (views_.callers_of) neighbours(*views_.callers_of, analysis::Direction::callers);
    if (views_.callees_of) neighbours(*views_.callees_of, analysis::Direction::callees);
    if (views_.tree) tree();
  }

 private:
  std::string share(std::uint64_t periods) const { return profile::percent_text(periods, total_); }
  std::string count(std::uint64_t periods) const { return profile_.periods_text(periods); }
  std::string when(Nanos time) const { return moment_text(profile_, time); }
  double nanoseconds(std::uint64_t periods) const {
    return static_cast<double>(periods) * static_cast<double>(profile_.period());
  }

  template <typename Items, typename CellsOf>
  void table(std::string_view title, Cells headings, std::size_t numbers, const Items& items, CellsOf cells_of) const {
    if (items.empty()) return;
    Table table(std::move(headings), numbers);
    for (const auto& item : table.limit(items, views_.top)) table.add(cells_of(item));
    out_.table(title, table);
  }

  void account() const {
    out_.heading(account_.capture.target);
    for (const profile::AccountLine& line : profile::describe(account_)) out_.topic(line.topic, line.text);
    for (const std::string& sentence : profile::describe_unread_runtimes(profile_)) out_.topic("scripts", sentence);
    if (const std::string caveat(analysis::caveat_for_inlining(profile_)); !caveat.empty())
      out_.topic("scripts", caveat);
    for (const recording::Label& label : account_.capture.labels) out_.topic("label", label.key + "=" + label.value);
    for (const std::string& notice : account_.notices) out_.topic("notice", notice);
    if (profile_.filtered) out_.topic("filtered", profile::filtered_text(profile_) + "; shares below are of these");
    for (const auto& [topic, text] : profile::heap_lines(profile_.heap)) out_.topic(topic, text);
    if (profile_.unit() == profile::Unit::bytes)
      out_.topic(
          "measure",
          fmt::format("bytes {}, where a table does not say. --heap takes allocated, peak, live, growth or managed",
                      description_of(profile_.heap.measure)));
  }

  // Summed over threads, idle time would drown the rest. Whichever of the two held the program up for longer is first.
  void running_and_waiting() const {
    constexpr std::size_t kFewWaits = 5;
    std::uint64_t running = 0;
    for (const profile::Tally& tally : profile_.tallies) running += tally.waiting ? 0 : tally.periods;
    const std::vector<analysis::WaitSite> sites = analysis::wait_sites(profile_);
    const double running_ns = is_time_ ? nanoseconds(running) : 0;
    const bool waits_first = std::ranges::any_of(sites, [&](const analysis::WaitSite& site) {
      return !site.idle && site.kind != analysis::WaitKind::child && site.total_ns() > running_ns / 2;
    });
    if (is_time_) out_.topic("running", profile::duration_text(running_ns));
    write_wait_totals(sites, out_);
    if (!waits_first) functions(running);
    write_top_waits(profile_, sites, running == 0 ? views_.top : std::min(views_.top, kFewWaits), out_);
    if (waits_first) functions(running);
  }

  // `all` is the running time.
  void functions(std::uint64_t all) const {
    if (profile_.unit() == profile::Unit::bytes) return;
    std::vector<analysis::FunctionTotals> totals =
        analysis::function_totals(profile_, account_.capture.off_cpu ? profile::States::running : profile::States::all);
    const std::string measure = is_time_ ? "time" : unit_;
    const auto write_table = [&](std::string_view what, const std::vector<analysis::FunctionTotals>& rows,
                                 const analysis::ScriptLines& lines) {
      const std::string title = fmt::format("Functions by {} {}", what, has_waits_ ? "running time" : measure);
      table(title, lines.with_heading({"self", unit_, "total", unit_, "library", "function"}), 4, rows,
            [&](const auto& row) {
              const profile::Function& function = profile_.functions[row.function];
              return lines.with_line(row.function, {profile::percent_text(row.self, all), count(row.self),
                                                    profile::percent_text(row.total, all), count(row.total),
                                                    function.library, function.shown()});
            });
    };
    write_table("self", {totals.begin(), std::ranges::find(totals, 0U, &analysis::FunctionTotals::self)},
                analysis::ScriptLines(profile_));
    std::ranges::stable_sort(totals, std::greater{}, &analysis::FunctionTotals::total);
    write_table("total", totals, {});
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
        cells.push_back(timed ? length_text(durations.percentile(percent)) : "-");
      const std::uint64_t untimed = timed ? row.second->count - durations.count() : 0;
      cells.push_back(untimed == 0 ? row.first : fmt::format("{} ({} without a duration)", row.first, untimed));
      return cells;
    });
  }

  void missing_symbols() const {
    const std::vector<profile::MissingSymbols>& files = profile_.missing_symbols;
    std::set<std::string> remedies;
    table("Files with unsymbolized frames", {"self", "frames", "reason", "file"}, 2, files, [&](const auto& file) {
      remedies.insert(fmt::format("{}: {}", recording::name_of(file.reason), profile::remedy(profile_, file)));
      return Cells{profile::percent_text(file.self, account_.samples.periods),
                   profile::percent_text(file.frames, account_.frames.total),
                   std::string(recording::name_of(file.reason)), profile_.libraries[file.library].path};
    });
    for (const std::string& remedy : remedies) out_.topic("remedy", remedy);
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
      return Cells{when(hole.start), length_text(hole.length), hole.what};
    });
  }

  void processes() const {
    const Cells headings{"share", unit_, "CPU", "start", "wall", "pid", "process"};
    const std::vector<std::string> shortened =
        out_.cuts_lines() ? short_commands(profile_) : std::vector<std::string>();
    const std::vector<bool> replaced = analysis::ended_by_exec(profile_);
    table("Processes", headings, 6, analysis::by_process(profile_), [&](const analysis::Share& row) {
      const profile::Process& process = profile_.processes[row.id];
      const profile::TimeSpan life = profile_.lifetime(process);
      std::string name = process.command.empty() ? process.name
                         : shortened.empty()     ? process.command
                                                 : shortened[row.id];
      if (replaced[row.id]) name = "(until exec) " + name;
      if (process.merged > 1) name = fmt::format("{} ({} merged)", process.name, process.merged);
      if (process.exit_status > 0) name = fmt::format("(exit {}) {}", process.exit_status, name);
      return Cells{share(row.periods),
                   count(row.periods),
                   is_time_ ? profile::duration_text(profile_.cpu_seconds(process) * kSecond) : "-",
                   when(life.from),
                   length_text(life.until - life.from),
                   to_string(process.pid),
                   name};
    });
  }

  void threads() const {
    std::vector<analysis::Share> rows = analysis::by_thread(profile_);
    Cells headings{"share", unit_, "overhead", "pid", "tid", "thread"};
    if (has_waits_) {
      headings[0] = "running";
      headings[1] = "waiting";
      std::ranges::stable_sort(rows, std::greater{},
                               [&](const analysis::Share& row) { return profile_.threads[row.id].running_periods; });
    }
    table("Threads", headings, 5, rows, [&](const analysis::Share& row) {
      const profile::Thread& thread = profile_.threads[row.id];
      const profile::Process& process = profile_.processes[thread.process];
      const double cost = profile_.slowdown_percent(thread);
      return Cells{
          has_waits_ ? profile::duration_text(nanoseconds(thread.running_periods)) : share(row.periods),
          has_waits_ ? profile::duration_text(nanoseconds(row.periods - thread.running_periods)) : count(row.periods),
          thread.samples > 0 && account_.capture.imported_from.empty() ? fmt::format("{:.2f}%", cost) : "-",
          to_string(process.pid),
          to_string(thread.tid),
          thread.name};
    });
  }

  void libraries() const {
    std::vector<analysis::LibraryShare> rows = analysis::by_library(profile_);
    std::erase_if(rows, [&](const analysis::LibraryShare& row) { return has_waits_ && row.name == "[off-cpu]"; });
    std::uint64_t all = 0;
    for (const analysis::LibraryShare& row : rows) all += row.self;
    table(has_waits_ ? "Libraries by running time" : "Libraries", {"self", unit_, "library"}, 2, rows,
          [&](const analysis::LibraryShare& row) {
            return Cells{profile::percent_text(row.self, all), count(row.self), row.name};
          });
  }

  void lines() const {
    const std::vector<analysis::LineShare> rows = analysis::by_line(profile_);
    if (rows.empty()) out_.topic("lines", "no sample has a source line. Build with -g, or pass --symbols DIR.");
    const auto caveat = [&](const analysis::LineShare& row) {
      return analysis::caveat_for_lines_in(profile_.files[row.line.file]);
    };
    if (const auto row = std::ranges::find_if_not(rows, &std::string_view::empty, caveat); row != rows.end())
      out_.topic("lines", caveat(*row));
    const bool waits = std::ranges::any_of(rows, [](const analysis::LineShare& row) { return row.waiting > 0; });
    Cells headings{"self", unit_, "line", "function"};
    if (waits) headings = {"share", "running", "waiting", "line", "function"};
    table("Source lines", headings, headings.size() - 2, rows, [&](const analysis::LineShare& row) {
      const std::string& path = profile_.files[row.line.file];
      Cells cells{share(row.self + row.waiting), count(row.self)};
      if (waits) cells.push_back(to_string(row.waiting));
      cells.push_back(fmt::format("{}:{}", profile::short_file_name(path), row.line.line));
      cells.push_back(profile_.functions[row.line.function].name);
      return cells;
    });
  }

  void neighbours(const analysis::Candidate& center, analysis::Direction direction) const {
    const bool callers = direction == analysis::Direction::callers;
    const analysis::Neighbour root = analysis::neighbours(profile_, center, direction, views_.depth);
    const std::string name = printable(center.name);
    if (root.total == 0) return out_.topic(callers ? "callers" : "callees", "no sampled stack has a call to " + name);
    Table table({"share", unit_, "self", "library", callers ? "caller" : "callee"}, 3);
    table.add({share(root.total), count(root.total), share(root.self),
               profile_.functions[center.functions.front()].library, name});
    add_neighbours(root, views_.min_percent / 100 * static_cast<double>(root.total), callers ? "← " : "→ ", table);
    out_.table(fmt::format("{} of {}", callers ? "Callers" : "Callees", name), table,
               root.next.size() - std::min(root.next.size(), views_.top));
  }

  // The first level is cut by --top alone.
  void add_neighbours(const analysis::Neighbour& of, double fewest, const std::string& indent, Table& table) const {
    const bool first_level = !indent.starts_with(' ');
    for (const analysis::Neighbour& row : std::span(of.next).first(std::min(of.next.size(), views_.top))) {
      if (!first_level && static_cast<double>(row.total) < fewest) break;
      const profile::Function& function = profile_.functions[row.function];
      table.add({share(row.total), count(row.total), share(row.self), function.library, indent + function.shown()});
      add_neighbours(row, fewest, "  " + indent, table);
    }
  }

  void tree() const {
    constexpr std::size_t kDeepestIndent = 24;
    const analysis::CallTree tree(profile_);
    std::vector<analysis::CallTotals> busy =
        tree.busy(profile_.tallies, profile::States::all, views_.min_percent * static_cast<double>(total_) / 100).calls;
    std::ranges::stable_sort(busy, std::greater{}, &analysis::CallTotals::total);
    std::map<analysis::CallId, std::vector<analysis::CallTotals>> callees;
    for (const analysis::CallTotals& call : busy) callees[tree.calls()[call.call].caller].push_back(call);
    Table table({"total", unit_, "self", "function"}, 3);
    std::vector<std::pair<analysis::CallTotals, std::size_t>> pending{{{}, 0}};
    while (!pending.empty()) {
      const auto [call, depth] = pending.back();
      pending.pop_back();
      for (auto callee = callees[call.call].rbegin(); callee != callees[call.call].rend(); ++callee)
        pending.emplace_back(*callee, depth + 1);
      if (call.call == 0) continue;
      // Deeper than that, a number takes over, or the names would leave the screen.
      const std::string indent =
          depth <= kDeepestIndent ? std::string(depth - 1, ' ') : fmt::format("{:>{}} ", depth, kDeepestIndent - 1);
      table.add({share(call.total), count(call.total), share(call.self),
                 indent + profile_.functions[tree.calls()[call.call].function].shown()});
    }
    out_.table(fmt::format("Call tree, down to {}%", views_.min_percent), table);
  }

  const profile::Profile& profile_;
  const profile::Account& account_;
  const ReportViews& views_;
  const TextWriter& out_;
  std::uint64_t total_ = profile_.total_periods();
  std::string unit_ = profile_.periods_name();
  bool is_time_ = profile_.unit() == profile::Unit::time;
  bool has_waits_ = is_time_ && account_.capture.off_cpu;  // among the tallies
};

}  // namespace

void write_report_text(const profile::Profile& profile, const ReportViews& views, const TextWriter& out) {
  Report(profile, views, out).write();
}

}  // namespace skewless::report
