#include "read/report/report_json.h"

#include <algorithm>

#include "core/base/json_writer.h"
#include "read/analysis/breakdown.h"
#include "read/report/heap_report.h"
#include "read/report/parts.h"
#include "read/report/times.h"

namespace skewless::report {
namespace {

class ReportJson {
 public:
  ReportJson(const profile::Profile& profile, const Sink& sink)
      : profile_(profile), account_(profile.account), json_(sink) {}

  void write(const ReportViews& views) {
    json_.object([&] {
      json_.field("version", 1);
      json_.key("capture").object([&] { capture(); });
      if (account_.files) json_.key("files").object([&] { files(*account_.files); });
      events();
      counts();
      timeline();
      json_.key("overhead").object([&] { overhead(); });
      missing_symbols();
      json_.field("selected", profile_.total_periods());
      breakdowns();
      write_groups(profile_, views, json_);
      markers(views);
      if (views.slowest) write_slowest(profile_, json_);
      write_heap(profile_, views, json_);
      write_wait_sites(profile_, json_);
      if (views.critical_path) write_critical_path(profile_, json_);
      if (views.tree) tree();
      if (views.callers_of)
        neighbours("callers",
                   analysis::neighbours(profile_, *views.callers_of, analysis::Direction::callers, views.depth));
      if (views.callees_of)
        neighbours("callees",
                   analysis::neighbours(profile_, *views.callees_of, analysis::Direction::callees, views.depth));
      json_.key("notices").values(account_.notices);
      json_.key("warnings").values(account_.warnings);
    });
  }

 private:
  void capture() {
    const recording::Capture& capture = account_.capture;
    json_.field("target", capture.target);
    json_.field("seconds", to_seconds(account_.duration()));
    json_.field("start_unix", to_seconds(capture.start_unix));
    json_.field("finished", account_.finished);
    json_.field("frequency", capture.frequency);
    json_.field("clock", recording::name_of(capture.clock));
    json_.field("unwind", recording::name_of(capture.unwind));
    json_.field("off_cpu", capture.off_cpu);
    json_.field("per_task", capture.per_task);
    json_.field("host", capture.host);
    json_.field("kernel", capture.kernel);
    json_.field("architecture", recording::name_of(capture.architecture));
    json_.field("cpu_model", capture.cpu_model);
    json_.field("cpu_count", capture.cpu_count);
    json_.field("skewless", capture.version);
    json_.field("engine", name_of(capture.engine));
    json_.field("user_only", capture.user_only);
    json_.field("imported_from", capture.imported_from);
    json_.key("labels").object([&] {
      for (const recording::Label& label : capture.labels) json_.field(label.key, label.value);
    });
  }

  void files(const profile::FileCounts& files) {
    json_.field("read", files.read);
    json_.field("left_out", files.left_out);
    json_.field("damaged", files.damaged);
    json_.field("unreadable", files.unreadable);
    json_.field("removed", files.removed);
    json_.field("copies", files.copies);
    json_.field("gaps", files.gaps.count());
    json_.field("gap_seconds", files.gaps.total() / kSecond);
    json_.field("overlaps", files.overlaps.count());
    json_.field("overlap_seconds", files.overlaps.total() / kSecond);
  }

  void sample_counts(const profile::SampleCounts& samples) {
    json_.field("taken", samples.taken);
    json_.field("recorded", samples.recorded);
    json_.field("lost", samples.lost);
    json_.field("complete", samples.complete);
    json_.field("unwound_in_kernel", samples.unwound_in_kernel);
    json_.field("periods", samples.periods);
    json_.field("complete_periods", samples.complete_periods);
  }

  void events() {
    json_.field("event", account_.event.name);
    json_.field("unit", profile_.periods_name());
    json_.key("events").objects(account_.events, [&](const profile::EventAccount& account) {
      json_.field("name", account.event.name);
      json_.field("per_sample", account.event.per_sample);
      if (account.event.unit == profile::Unit::occurrences) json_.field("occurred", account.occurred);
      sample_counts(account.samples);
      json_.field("stack_walk_seconds", account.walking_ns / kSecond);
    });
  }

  void counts() {
    json_.key("samples").object([&] {
      sample_counts(account_.samples);
      json_.field("joined", account_.samples.joined);
      json_.field("missed_ticks", account_.missed_ticks);
    });
    by_reason("incomplete", account_.incomplete);
    json_.key("waits").object([&] {
      json_.field("seen", account_.waits.seen);
      json_.field("kept", account_.waits.kept);
      json_.field("without_wakeup", account_.waits.without_wakeup);
      json_.field("recorded", account_.waits.recorded);
      json_.field("complete", account_.waits.complete);
      json_.field("blocked_periods", account_.waits.blocked_periods);
      json_.field("preempted_periods", account_.waits.preempted_periods);
      json_.field("complete_periods", account_.waits.complete_periods);
      by_reason("incomplete_periods", account_.waits.incomplete_periods);
    });
    json_.key("scripts").objects(account_.scripts, [&](const auto& entry) {
      json_.field("runtime", entry.first);
      json_.field("total", entry.second.total);
      json_.field("complete", entry.second.complete);
      json_.key("failed").object([&] {
        for (const auto& [cause, count] : entry.second.failed) json_.field(cause, count);
      });
    });
    json_.key("run_time_mismatches").objects(account_.run_time_mismatches, [&](const profile::RunTimeMismatch& thread) {
      identity(thread.name, thread.pid, thread.tid);
      json_.field("scheduled_seconds", thread.scheduled_ns / kSecond);
      json_.field("sampled_seconds", thread.sampled_ns / kSecond);
    });
    json_.key("frames").object([&] {
      json_.field("total", account_.frames.total);
      json_.field("unnamed", account_.frames.unnamed);
      by_reason("unnamed_by_reason", account_.frames.unnamed_by_reason);
    });
    by_reason("lost", account_.lost);
  }

  void timeline() {
    json_.key("intervals").object([&] {
      json_.field("count", account_.intervals.count());
      json_.field("min_us", to_microseconds(account_.intervals.min()));
      json_.field("mean_us", account_.intervals.mean() / kMicrosecond);
      json_.field("p99_us", to_microseconds(account_.intervals.percentile(99)));
      json_.field("max_us", to_microseconds(account_.intervals.max()));
    });
    json_.key("gaps").objects(account_.gaps, [&](const profile::Gap& gap) {
      span(gap.start, gap.end);
      json_.field("cpu", gap.cpu);
    });
    json_.key("losses").objects(account_.losses, [&](const recording::Loss& loss) {
      span(loss.start, loss.end);
      json_.field("kind", recording::name_of(loss.kind));
      json_.field("count", loss.count);
      const auto& names = account_.capture.events;
      if (loss.event != 0 && loss.event <= names.size()) json_.field("event", names[loss.event - 1]);
    });
    json_.key("rates").objects(account_.rate_changes, [&](const recording::RateChange& change) {
      json_.field("start", seconds_into(profile_, change.time));
      json_.field("cpu", change.cpu);
      json_.field("frequency", static_cast<double>(account_.capture.frequency) / change.divisor);
    });
    json_.key("pauses").objects(account_.pauses, [&](const recording::Pause& pause) { span(pause.start, pause.end); });
  }

  void overhead() {
    const profile::Overhead& overhead = account_.overhead;
    const auto part = [&](const char* name, double percent, double per_sample_us) {
      json_.key(name).object([&] {
        json_.field("percent", percent);
        json_.field("per_sample_us", per_sample_us);
      });
    };
    json_.field("estimated_percent", overhead.estimated_percent);
    json_.field("per_sample_us", overhead.per_sample_us);
    part("interrupt", overhead.interrupt_percent, overhead.interrupt_us);
    part("stack_walk", overhead.stack_walk_percent, overhead.stack_walk_us);
    part("collector", overhead.collector_percent, overhead.collector_us);
    json_.field("collector_cpu_seconds", to_seconds(overhead.collector_cpu));
    json_.field("collector_memory_bytes", overhead.collector_memory_bytes);
    json_.key("threads").objects(account_.threads, [&](const profile::ThreadAccount& thread) {
      identity(thread.name, thread.pid, thread.tid);
      json_.field("samples", thread.samples);
      json_.field("cost_us", to_microseconds(thread.cost));
      json_.field("estimated_percent", thread.estimated_percent);
    });
  }

  void missing_symbols() {
    json_.key("missing_symbols").objects(profile_.missing_symbols, [&](const profile::MissingSymbols& missing) {
      json_.field("path", profile_.libraries[missing.library].path);
      json_.field("build_id", profile_.libraries[missing.library].build_id);
      json_.field("reason", recording::name_of(missing.reason));
      json_.field("self", missing.self);
      json_.field("frames", missing.frames);
      json_.field("remedy", profile::remedy(profile_, missing));
    });
  }

  void breakdowns() {
    json_.key("functions").objects(analysis::function_totals(profile_), [&](const analysis::FunctionTotals& totals) {
      function(totals.function);
      json_.field("self", totals.self);
      json_.field("total", totals.total);
    });
    json_.key("processes").objects(analysis::by_process(profile_), [&](const analysis::Share& share) {
      const profile::Process& process = profile_.processes[share.id];
      json_.field("name", process.name);
      json_.field("pid", process.pid);
      json_.field("merged", process.merged);
      json_.field("samples", share.periods);
      json_.field("command", process.command);
      json_.field("parent_pid", process.parent);
      const profile::TimeSpan life = profile_.lifetime(process);
      span(life.from, life.until);
      json_.field("cpu_seconds", profile_.cpu_seconds(process));
      process.exit_status < 0 ? json_.field("exit_status", nullptr) : json_.field("exit_status", process.exit_status);
      const Cgroup& cgroup = process.cgroup;
      for (const auto& [key, text] : {std::pair{"cgroup", &cgroup.path},
                                      {"unit", &cgroup.unit},
                                      {"container_id", &cgroup.container_id},
                                      {"container", &cgroup.container},
                                      {"pod", &cgroup.pod},
                                      {"namespace", &cgroup.pod_namespace}})
        text->empty() ? json_.field(key, nullptr) : json_.field(key, *text);
    });
    json_.key("threads").objects(analysis::by_thread(profile_), [&](const analysis::Share& share) {
      const profile::Thread& thread = profile_.threads[share.id];
      identity(thread.name, profile_.processes[thread.process].pid, thread.tid);
      json_.field("samples", share.periods);
    });
    json_.key("libraries").objects(analysis::by_library(profile_), [&](const analysis::LibraryShare& share) {
      json_.field("name", share.name);
      json_.field("self", share.self);
    });
    std::vector<analysis::LineShare> lines = analysis::by_line(profile_);
    std::ranges::stable_sort(lines, std::greater{}, &analysis::LineShare::self);
    json_.key("lines").objects(lines, [&](const analysis::LineShare& share) {
      json_.field("file", profile_.files[share.line.file]);
      json_.field("line", share.line.line);
      json_.field("function", profile_.functions[share.line.function].name);
      json_.field("self", share.self);
      json_.field("waiting", share.waiting);
    });
  }

  void markers(const ReportViews& views) {
    json_.key("markers").objects(profile_.markers, [&](const auto& entry) {
      const profile::Distribution& durations = entry.second.durations;
      json_.field("name", entry.first);
      json_.field("count", entry.second.count);
      json_.field("intervals", durations.count());
      json_.field("total_us", durations.total() / kMicrosecond);
      for (const unsigned percent : {50U, 90U, 99U})
        json_.field(fmt::format("p{}_us", percent), to_microseconds(durations.percentile(percent)));
      json_.field("max_us", to_microseconds(durations.max()));
      write_slowest_markers(profile_, entry.first, views.slowest, json_);
    });
    json_.field("markers_lost", account_.lost_of(recording::LossKind::markers));
  }

  // A flat list: JSON parsers refuse to nest as deeply as stacks do.
  void tree() {
    const analysis::CallTree tree(profile_);
    const std::vector<analysis::CallTotals> totals = tree.busy(profile_.tallies, profile::States::all, 0).calls;
    // In the order in which they were first sampled.
    std::vector<analysis::CallId> rows;
    std::vector<std::optional<std::uint32_t>> row_of(tree.calls().size());
    for (const profile::Tally& tally : profile_.tallies) {
      const std::size_t known = rows.size();
      for (analysis::CallId id = tree.call_of(tally.stack); id != 0 && !row_of[id]; id = tree.calls()[id].caller)
        rows.push_back(id);
      std::reverse(rows.begin() + static_cast<std::ptrdiff_t>(known), rows.end());
      for (std::size_t row = known; row < rows.size(); ++row) row_of[rows[row]] = static_cast<std::uint32_t>(row);
    }
    json_.key("tree").objects(rows, [&](analysis::CallId id) {
      const auto found = std::ranges::lower_bound(totals, id, {}, &analysis::CallTotals::call);
      const analysis::CallTotals call = found != totals.end() && found->call == id ? *found : analysis::CallTotals{};
      function(tree.calls()[id].function);
      json_.field("caller", row_of[tree.calls()[id].caller]);
      json_.field("self", call.self);
      json_.field("total", call.total);
    });
  }

  void neighbours(const char* name, const analysis::Neighbour& of) {
    json_.key(name).objects(of.next, [&](const analysis::Neighbour& row) {
      function(row.function);
      json_.field("samples", row.total);
      json_.field("self", row.self);
      neighbours(name, row);
    });
  }

  void function(profile::FunctionId id) {
    const profile::Function& function = profile_.functions[id];
    json_.field("name", function.name);
    json_.field("library", function.library);
    json_.field("kind", name_of(function.kind));
    json_.field("file", profile_.files[function.file]);
    json_.field("line", function.first_line());
  }

  void identity(const std::string& name, Pid pid, Pid tid) {
    json_.field("name", name);
    json_.field("pid", pid);
    json_.field("tid", tid);
  }

  void span(Nanos start, Nanos end) {
    json_.field("start", seconds_into(profile_, start));
    json_.field("end", seconds_into(profile_, end));
  }

  template <typename Reason>
  void by_reason(const char* name, const std::map<Reason, std::uint64_t>& counts) {
    json_.key(name).object([&] {
      for (const auto& [cause, count] : counts) json_.field(recording::name_of(cause), count);
    });
  }

  const profile::Profile& profile_;
  const profile::Account& account_;
  JsonWriter json_;
};

}  // namespace

void write_report_json(const profile::Profile& profile, const ReportViews& views, const Sink& sink) {
  ReportJson(profile, sink).write(views);
  sink("\n");
}

}  // namespace skewless::report
