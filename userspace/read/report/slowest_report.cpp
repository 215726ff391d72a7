#include "read/report/parts.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "read/analysis/interval_time.h"
#include "read/report/times.h"

namespace skewless::report {
namespace {

using analysis::Activity;
using analysis::TimeUse;
using profile::duration_text;
using profile::Interval;

const profile::Intervals& intervals_of(const profile::Profile& profile) {
  if (!profile.intervals) fail_usage("report --slowest explains one recording. Name one of these.");
  return *profile.intervals;
}

profile::SlowMarker marker_of(const profile::Profile& profile, const Interval& interval) {
  const profile::Task& thread = profile.waits.tasks[interval.thread];
  return {interval.start, interval.duration(), profile.waits.programs[thread.program].pid, thread.tid};
}

std::string cause_text(const profile::Profile& profile, const TimeUse& use) {
  std::string place = use.place ? site_text(profile, *use.place, use.under) : "";
  switch (use.activity) {
    case Activity::running: return place;
    case Activity::waiting: return fmt::format("{}: {}", name_of(use.kind.value_or(analysis::WaitKind::other)), place);
    case Activity::behind_running: return "behind other work, running in " + place;
    case Activity::behind_waiting: return "behind other work, waiting in " + place;
    case Activity::in_socket: return "in the socket, until the server read it";
    case Activity::for_thread: return "for a thread to take it";
    case Activity::for_cpu: return use.place ? "for a CPU, mostly while it computed in " + place : "for a CPU";
    case Activity::throttled: return "for a CPU, held back by its cgroup's limit";
    case Activity::for_reply: return "for a reply from " + use.peer;
    case Activity::awaiting: return "for a timer, a lock, its client or another thread, while its event loop was free";
    case Activity::until_timer: return "until a timer resumed it, while its event loop was free";
    case Activity::unmounted: return "in a parked virtual thread, whose stack is not read";
    case Activity::unread: return "outside the time that is read";
    case Activity::unsampled: break;
  }
  return profile.account.capture.off_cpu ? "between samples" : "off the CPU; record with --off-cpu to see where";
}

// Those that explain a hundredth of the difference.
std::span<const TimeUse> telling(const analysis::IntervalTime& time) {
  const double least = (time.slow_ns - time.typical_ns) / 100;
  return {time.uses.begin(),
          std::ranges::find_if(time.uses, [&](const TimeUse& use) { return use.extra_ns() <= least; })};
}

void write_percentiles(const profile::Intervals& intervals, std::size_t top, const TextWriter& out) {
  std::map<std::string, std::vector<Nanos>> groups;  // the longest first
  const bool by_port = intervals.name().ends_with(recording::kRequestMarker);
  for (const Interval& interval : intervals.all())
    groups[by_port ? intervals.text(interval) : intervals.name()].push_back(interval.duration());
  std::vector<std::pair<std::string, std::vector<Nanos>>> rows(groups.begin(), groups.end());
  std::ranges::stable_sort(rows, std::greater{}, [](const auto& row) { return row.second.size(); });
  Table table({"count", "p50", "p90", "p99", "p99.9", "max", by_port ? "listener" : "name"}, 6);
  for (const auto& [name, durations] : table.limit(rows, top)) {
    std::vector<std::string> cells{std::to_string(durations.size())};
    for (const std::size_t above : {500U, 100U, 10U, 1U, 0U})
      cells.push_back(length_text(durations[durations.size() * above / 1000]));
    cells.push_back(name);
    table.add(std::move(cells));
  }
  out.table(fmt::format("Durations of '{}'", intervals.name()), table);
}

void write_each(const profile::Profile& profile, const analysis::IntervalTime& time, std::size_t top,
                const TextWriter& out) {
  const std::span<const Interval> slow = profile.intervals->chosen();
  const bool by_port = profile.intervals->name() == recording::kRequestMarker;
  Table table({"at", "took", "pid", "tid", "mostly", "where"}, 4);
  const std::size_t shown = table.limit(slow, top).size();
  for (std::size_t i = 0; i < shown; ++i) {
    const profile::SlowMarker marker = marker_of(profile, slow[i]);
    const TimeUse& use = time.uses[time.chief_use[i]];
    const std::string& text = profile.intervals->text(slow[i]);
    table.add({moment_text(profile, marker.start), length_text(marker.duration), std::to_string(marker.pid),
               std::to_string(marker.tid), std::string(state_of(use.activity)),
               cause_text(profile, use) + (by_port || text.empty() ? "" : "; " + text)});
  }
  out.table(fmt::format("The slowest {}", slow.size()), table);
}

void write_uses(const profile::Profile& profile, const analysis::IntervalTime& time, std::size_t top,
                const TextWriter& out) {
  constexpr std::size_t kMostWakers = 2, kMostRepliers = 3;
  Table table({"extra", "share", "typical", "seen in", "state", "where"}, 4);
  for (const TimeUse& use : table.limit(telling(time), top)) {
    table.add({duration_text(use.extra_ns()),
               fmt::format("{:.0f}%", 100 * use.extra_ns() / std::max(time.slow_ns - time.typical_ns, 1.0)),
               use.typical_ns > 0 ? duration_text(use.typical_ns) : "-", std::to_string(use.intervals),
               std::string(state_of(use.activity)), cause_text(profile, use)});
    std::vector<std::string> callers;
    callers.reserve(use.callers.size());
    for (const profile::FunctionId caller : use.callers) callers.push_back(profile.functions[caller].shown());
    const auto add_line = [&](const std::string& text) { table.add({"", "", "", "", "", "  " + text}); };
    if (!callers.empty()) add_line(fmt::format("from {}", fmt::join(callers, " < ")));
    for (const auto& [place, caller, share] :
         std::span(use.repliers).first(std::min(use.repliers.size(), kMostRepliers)))
      if (share >= 0.1)
        add_line(fmt::format("then answered by {}{} ({:.0f}%)", site_text(profile, place, {}),
                             caller ? " < " + profile.functions[*caller].shown() : "", 100 * share));
    if (use.share_without_reply >= 0.1)
      add_line(fmt::format("then answered without a stack, as only some replies get one ({:.0f}%)",
                           100 * use.share_without_reply));
    for (const analysis::Waker& waker : std::span(use.wakers).first(std::min(use.wakers.size(), kMostWakers)))
      if (waker.total_ns >= use.slow_ns / 10) add_line("woken by " + waker_text(profile, waker));
    if (use.is_inferred) add_line("matched to these requests by time");
  }
  const std::string typical = time.typical_ns > 0 ? ", and a typical one " + duration_text(time.typical_ns) : "";
  out.table(fmt::format("Why they took {} on average{}", duration_text(time.slow_ns), typical), table);
}

}  // namespace

void write_slowest(const profile::Profile& profile, const ReportViews& views, const TextWriter& out) {
  const std::size_t top = views.top;
  constexpr std::size_t kFewRows = 5;
  const profile::Intervals& intervals = intervals_of(profile);
  if (intervals.chosen().empty())
    return out.topic("slowest", fmt::format("no interval named '{}' passes the filters", intervals.name()));
  const analysis::IntervalTime time = analysis::interval_time(profile);
  write_percentiles(intervals, top, out);
  // The reasons must be on the first screen.
  write_each(profile, time, views.is_top_chosen ? top : kFewRows, out);
  write_uses(profile, time, top, out);
  if (time.uses.front().activity == Activity::awaiting || time.uses.front().activity == Activity::until_timer)
    out.topic("unseen",
              "the line at which they were suspended. That is read for asyncio from Python 3.14, and not for promises "
              "or other coroutines. Look at what the handler awaits before it answers, or put markers around that.");
  if (time.uses.front().activity == Activity::unsampled &&
      std::ranges::any_of(intervals.chosen(), &Interval::goroutine))
    out.topic("unknown",
              "a request is followed in the goroutine that wrote its reply, and under HTTP/2 that is not the "
              "handler's. Without --slowest, the report has the handlers' work, and --waits their waits.");
}

void write_slowest(const profile::Profile& profile, JsonWriter& json) {
  const profile::Intervals& intervals = intervals_of(profile);
  const analysis::IntervalTime time = analysis::interval_time(profile);
  json.key("slowest").object([&] {
    json.field("marker", intervals.name());
    json.field("count", intervals.chosen().size());
    json.field("mean_seconds", time.slow_ns / kSecond);
    json.field("typical_seconds", time.typical_ns / kSecond);
    json.key("causes").objects(telling(time), [&](const TimeUse& use) {
      json.field("state", state_of(use.activity));
      json.field("text", cause_text(profile, use));
      json.field("function", use.place ? profile.functions[use.place->function].name : "");
      json.field("file", profile.files[use.place ? use.place->file : 0]);
      json.field("line", use.place ? use.place->line : 0);
      json.field("kind", use.kind ? name_of(*use.kind) : "");
      json.field("extra_seconds", use.extra_ns() / kSecond);
      json.field("typical_seconds", use.typical_ns / kSecond);
      json.field("count", use.intervals);
      json.key("callers").values(use.callers, [&](auto id) { return std::string_view(profile.functions[id].name); });
      write_wakers(profile, use.wakers, json);
      json.key("answered_by").objects(use.repliers, [&](const analysis::Replier& replier) {
        json.field("function", profile.functions[replier.place.function].name);
        json.field("file", profile.files[replier.place.file]);
        json.field("line", replier.place.line);
        json.field("caller", replier.caller ? profile.functions[*replier.caller].name : "");
        json.field("share", replier.share);
      });
      json.field("inferred", use.is_inferred);
    });
  });
}

void write_slowest_markers(const profile::Profile& profile, const std::string& name, bool chosen, JsonWriter& json) {
  std::vector<profile::SlowMarker> slowest = profile.markers.at(name).slowest;
  if (chosen && profile.intervals && profile.intervals->name() == name) {
    slowest.clear();
    for (const profile::Interval& interval : profile.intervals->chosen())
      slowest.push_back(marker_of(profile, interval));
  }
  json.key("slowest").objects(slowest, [&](const profile::SlowMarker& marker) {
    json.field("start", seconds_into(profile, marker.start));
    json.field("seconds", to_seconds(marker.duration));
    json.field("pid", marker.pid);
    json.field("tid", marker.tid);
  });
}

}  // namespace skewless::report
