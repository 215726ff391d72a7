#include "read/report/parts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "core/base/error.h"
#include "read/profile/namesakes.h"
#include "read/report/times.h"

namespace skewless::report {
namespace {

using analysis::WaitSite;
using profile::duration_text;

// "name (file.c:12)"
std::string place_text(const profile::Profile& profile, std::string name, const profile::SourceLine& place) {
  if (place.line == 0) return name;
  return fmt::format("{} ({}:{})", name, profile::short_file_name(profile.files[place.file]), place.line);
}

// "worker ×8, main"
std::string threads_text(const WaitSite& site) {
  constexpr std::size_t kMostNames = 3;
  std::vector<std::string> names;
  std::size_t others = 0;
  for (const auto& [name, count] : site.threads) {
    if (names.size() == kMostNames)
      others += count;
    else
      names.push_back(count == 1 ? name : fmt::format("{} ×{}", name, count));
  }
  return fmt::format("{}{}", fmt::join(names, ", "), others == 0 ? "" : fmt::format(" and {} more", others));
}

void add_site(const profile::Profile& profile, const WaitSite& site, std::size_t most_wakers, Table& table) {
  constexpr double kLeastWakerShare = 0.02;
  const double count = std::max(site.count, 1.0);
  table.add({duration_text(site.total_ns()), duration_text(site.runnable_ns), fmt::format("{:.0f}", count),
             duration_text(site.total_ns() / count), length_text(site.longest), std::string(name_of(site.kind)),
             site_text(profile, site.place, site.under)});
  const auto note = [&](const std::string& time, const std::string& text) {
    table.add({time, "", "", "", "", "", "  " + text});
  };
  if (most_wakers > 1) {
    std::string callers;
    for (const profile::FunctionId caller : site.callers)
      callers += fmt::format("{}{}", callers.empty() ? ", mostly from " : " < ", profile.functions[caller].shown());
    note("", "in " + threads_text(site) + callers);
  }
  if (site.throttled_ns > 0) note(duration_text(site.throttled_ns), "held back by its cgroup's CPU limit");
  for (const analysis::Waker& waker : std::span(site.wakers).first(std::min(site.wakers.size(), most_wakers)))
    if (waker.total_ns >= kLeastWakerShare * site.total_ns())
      note(duration_text(waker.total_ns), "woken by " + waker_text(profile, waker));
}

void write_sites(const profile::Profile& profile, std::span<const WaitSite> sites, std::size_t top,
                 std::size_t most_wakers, std::string_view title, const TextWriter& out) {
  if (sites.empty()) return;
  Table table({"total", "for a CPU", "count", "mean", "longest", "kind", "where"}, 5);
  for (const WaitSite& site : table.limit(sites, top)) add_site(profile, site, most_wakers, table);
  out.table(title, table);
}

void write_idle(const profile::Profile& profile, std::span<const WaitSite> sites, std::size_t top,
                const TextWriter& out) {
  if (sites.empty()) return;
  Table table({"total", "count", "idle", "kind", "threads", "where", "mostly woken by"}, 2);
  for (const WaitSite& site : table.limit(sites, top))
    table.add({duration_text(site.total_ns()), fmt::format("{:.0f}", std::max(site.count, 1.0)),
               site.presumed ? "presumed" : "yes", std::string(name_of(site.kind)), threads_text(site),
               site_text(profile, site.place, site.under),
               site.wakers.empty() ? "-" : waker_text(profile, site.wakers[0])});
  out.table("Idle threads", table);
}

std::size_t count_not_idle(const std::vector<WaitSite>& sites) {
  return static_cast<std::size_t>(std::ranges::count(sites, false, &WaitSite::idle));
}

}  // namespace

std::string site_text(const profile::Profile& profile, const profile::SourceLine& place,
                      std::optional<profile::FunctionId> under) {
  const std::string text = place_text(profile, profile.functions[place.function].name, place);
  return under ? fmt::format("{}, in {}", profile.functions[*under].shown(), text) : text;
}

std::string waker_text(const profile::Profile& profile, const analysis::Waker& waker) {
  return waker.function.empty() ? waker.thread
                                : waker.thread + " in " + place_text(profile, waker.function, waker.place);
}

void write_wakers(const profile::Profile& profile, const std::vector<analysis::Waker>& wakers, JsonWriter& json) {
  json.key("wakers").objects(wakers, [&](const analysis::Waker& waker) {
    json.field("thread", waker.thread);
    json.field("function", waker.function);
    json.field("file", profile.files[waker.place.file]);
    json.field("line", waker.place.line);
    json.field("seconds", waker.total_ns / kSecond);
  });
}

void write_wait_totals(const std::vector<analysis::WaitSite>& sites, const TextWriter& out) {
  std::map<std::string_view, double> by_kind;
  double throttled = 0;
  for (const WaitSite& site : sites) {
    by_kind[site.presumed ? "presumed idle" : site.idle ? "idle" : name_of(site.kind)] += site.total_ns();
    throttled += site.throttled_ns;
  }
  std::vector<std::pair<std::string_view, double>> kinds(by_kind.begin(), by_kind.end());
  std::ranges::stable_sort(kinds, std::greater{},
                           [](const auto& kind) { return std::pair(!kind.first.ends_with("idle"), kind.second); });
  std::string text;
  for (const auto& [kind, time] : kinds)
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", duration_text(time), kind);
  out.topic("waiting", text.empty() ? "no thread waited" : text);
  if (std::ranges::any_of(sites, &WaitSite::presumed))
    out.topic("presumed",
              "no work was seen to reach those threads, and one that hangs looks the same: see where they wait");
  const auto is_idle_loop = [](const WaitSite& site) { return site.idle && site.kind == analysis::WaitKind::poll; };
  const auto names_no_cause = [](const WaitSite& site) {
    return site.idle || site.kind == analysis::WaitKind::cpu || site.kind == analysis::WaitKind::sleep;
  };
  if (std::ranges::any_of(sites, is_idle_loop) && names_no_cause(sites.front()) &&
      std::ranges::none_of(sites, [](const WaitSite& site) { return site.threads.contains("[tasks]"); }))
    out.topic(
        "unseen",
        "what coroutines and promises wait for: meanwhile their event loop is idle. Only asyncio from Python 3.14 "
        "tells that. Try --requests");
  if (throttled > 0)
    out.topic("throttled", fmt::format("a cgroup's CPU limit held threads back for {}; raise cpu.max, or use less CPU",
                                       duration_text(throttled)));
}

void write_top_waits(const profile::Profile& profile, const std::vector<analysis::WaitSite>& sites, std::size_t top,
                     const TextWriter& out) {
  constexpr std::size_t kFewIdle = 3;
  constexpr std::size_t kMostPresumed = 12;
  const std::size_t not_idle = count_not_idle(sites);
  write_sites(profile, std::span(sites).first(std::min(not_idle, top)), top, 1, "Top waits (--waits shows all)", out);
  // Any of those that are only presumed idle may be what the user is looking for.
  std::vector<WaitSite> idle(sites.begin() + static_cast<std::ptrdiff_t>(not_idle), sites.end());
  std::ranges::stable_sort(idle, std::greater{}, &WaitSite::presumed);
  const auto presumed = static_cast<std::size_t>(std::ranges::count_if(idle, &WaitSite::presumed));
  write_idle(profile, idle, std::min(presumed + kFewIdle, std::max(top, kMostPresumed)), out);
}

void write_waits(const profile::Profile& profile, std::size_t top, const TextWriter& out) {
  constexpr std::size_t kMostWakers = 3;
  if (!profile.account.capture.off_cpu) fail("this recording has no waits. Record with --off-cpu.");
  const std::vector<WaitSite> sites = analysis::wait_sites(profile);
  write_wait_totals(sites, out);
  if (!sites.empty() && !profile.waits.has_wakers)
    out.topic("wakers",
              "an earlier skewless made this recording: it has none, and counts only waits that were sampled");
  const std::size_t not_idle = count_not_idle(sites);
  write_sites(profile, std::span(sites).first(not_idle), top, kMostWakers, "Waits", out);
  write_idle(profile, std::span(sites).subspan(not_idle), top, out);
}

void write_wait_sites(const profile::Profile& profile, JsonWriter& json) {
  const auto seconds = [&](const char* name, double nanoseconds) { json.field(name, nanoseconds / kSecond); };
  json.key("wait_sites").objects(analysis::wait_sites(profile), [&](const analysis::WaitSite& site) {
    json.field("function", profile.functions[site.place.function].name);
    json.field("library", profile.functions[site.place.function].library);
    json.field("file", profile.files[site.place.file]);
    json.field("line", site.place.line);
    json.field("under", site.under ? profile.functions[*site.under].name : "");
    json.field("kind", name_of(site.kind));
    json.field("idle", site.idle);
    json.field("idle_presumed", site.presumed);
    seconds("seconds", site.total_ns());
    seconds("blocked_seconds", site.blocked_ns);
    seconds("runnable_seconds", site.runnable_ns);
    seconds("throttled_seconds", site.throttled_ns);
    json.field("count", std::max(std::llround(site.count), 1LL));
    json.field("max_seconds", to_seconds(site.longest));
    json.key("callers").values(site.callers, [&](auto id) { return std::string_view(profile.functions[id].name); });
    json.key("threads").objects(site.threads, [&](const auto& entry) {
      json.field("name", entry.first);
      json.field("count", entry.second);
    });
    write_wakers(profile, site.wakers, json);
  });
}

}  // namespace skewless::report
