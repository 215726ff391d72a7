#include "apps/cli/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "apps/cli/messages.h"
#include "capture/runtimes/jit_flags/jit_setup.h"
#include "core/base/text.h"
#include "core/scripts/script_stack.h"
#include "read/analysis/script_lines.h"
#include "read/profile/account_text.h"
#include "read/profile/event_text.h"
#include "read/profile/unread_runtimes.h"
#include "read/report/heap_report.h"

namespace skewless::cli {
namespace {

constexpr std::size_t kBusiestShown = 5;

void say_topic(std::string_view topic, std::string_view text) { say(fmt::format("{:<10} {}", topic, text)); }

std::string how_to_open(const std::string& path) { return formats::how_to_open(path, formats::format_of(path)); }

void say_busiest(const profile::Profile& profile) {
  std::map<profile::FunctionId, std::uint64_t> self;
  std::uint64_t total = 0;
  for (const profile::Tally& tally : profile.tallies) {
    if (tally.waiting) continue;
    self[profile.innermost(tally).function] += tally.periods;
    total += tally.periods;
  }
  std::vector<std::pair<profile::FunctionId, std::uint64_t>> busiest(self.begin(), self.end());
  std::ranges::stable_sort(busiest, std::greater{}, [](const auto& entry) { return entry.second; });
  busiest.resize(std::min(busiest.size(), kBusiestShown));
  if (busiest.empty()) return;
  const analysis::ScriptLines lines(profile);
  report::Table table(lines.with_heading({"self", "library", "function"}), 1);
  for (const auto& [id, periods] : busiest)
    table.add(lines.with_line(
        id, {profile::percent_text(periods, total), profile.functions[id].library, profile.functions[id].shown()}));
  say(fmt::format("the busiest functions, by {}:", profile.unit() == profile::Unit::time    ? "CPU time"
                                                   : profile.unit() == profile::Unit::bytes ? "bytes allocated"
                                                                                            : profile.periods_name()));
  say_table(table);
}

void say_growth(const profile::Profile& profile) {
  if (profile.heap.totals.growth.rate <= 0) return;
  say("the live bytes of these rise steadily:");
  say_table(report::growing_stacks(profile, kBusiestShown));
}

void say_largest_of_heap(const profile::Profile& profile) {
  using enum profile::HeapMeasure;
  // Beside a managed heap, the runtime's own blocks are seldom the news.
  if (profile.heap.measure == managed) {
    if (profile.heap.classes.empty()) return;
    say("the classes, by bytes allocated:");
    return say_table(report::largest_classes(profile, kBusiestShown));
  }
  if (profile.heap.totals.unfollowed.bytes != 0) {
    say("the largest of what was not freed while it was followed:");
    return say_table(report::unfollowed_stacks(profile, kBusiestShown));
  }
  const std::uint64_t live_bytes = profile.heap.totals[live].bytes;
  // A program that frees everything as it exits, as Python does, shows its leak at the peak alone.
  for (const profile::HeapMeasure measure : {peak, live}) {
    if (profile.heap.totals[measure].bytes <= (measure == peak ? 2 * live_bytes : 0)) continue;
    say(fmt::format("the largest of what is {}:", description_of(measure)));
    say_table(report::largest_stacks(profile, measure));
  }
}

void say_losses(const profile::Account& account) {
  for (const profile::AccountLine& line : profile::describe(account))
    if (line.topic == "lost" || line.topic == "rate") say(line.topic + ": " + line.text);
  for (const std::string& warning : account.warnings) say("warning: " + warning);
}

// Losses, truncated stacks and missing symbols, if they are many enough to distort the profile.
void say_shortcomings(const profile::Profile& profile) {
  const profile::Account& account = profile.account;
  const std::uint64_t periods = account.samples.periods;
  say_losses(account);
  for (const auto& [runtime, counts] : account.scripts) {
    if (runtime.ends_with("(untested)"))
      say(runtime + ": this release was not run with that version, and shows only the frames that pass its checks.");
    if (counts.failed.contains(std::string(runtimes::name_of(SKL_SCRIPT_UNKNOWN_VERSION))))
      say(fmt::format("{} is not a version whose frames can be read. {}.", runtime,
                      runtimes::remedy_for_version(runtime)));
    else if (20 * (counts.total - counts.complete) > counts.total)
      say(fmt::format("{} of {} stacks lack script frames; 'skewless report' gives the reasons.",
                      profile::percent_text(counts.total - counts.complete, counts.total), runtime));
  }
  const std::uint64_t truncated = periods - account.samples.complete_periods;
  if (account.capture.unwind == recording::UnwindMode::automatic && !account.incomplete.empty() &&
      20 * truncated > periods) {
    const auto commonest =
        *std::ranges::max_element(account.incomplete, {}, [](const auto& entry) { return entry.second; });
    say(fmt::format("{} of stacks are truncated, most as {}; see docs/missing-frames.md.",
                    profile::percent_text(truncated, periods), recording::name_of(commonest.first)));
  }
  for (const profile::MissingSymbols& missing : profile.missing_symbols) {
    const profile::Library& library = profile.libraries[missing.library];
    if (library.kind != recording::ModuleKind::jit && !profile::is_unread_interpreter(library) &&
        5 * missing.self > periods)
      say(fmt::format("no symbols for {} of samples, in {}: {}.", profile::percent_text(missing.self, periods),
                      library.name, profile::remedy(profile, missing)));
  }
}

std::vector<std::string> hints_for(const profile::Profile& profile, bool jit) {
  const profile::Account& account = profile.account;
  std::vector<std::string> hints = profile::describe_unread_runtimes(profile);
  const bool is_explained = !hints.empty();
  for (const profile::EventAccount& event : account.events)
    if (event.event.unit == profile::Unit::bytes && event.samples.taken < 100)
      hints.emplace_back(event.samples.taken == 0
                             ? profile.heap.coverage.has_older_blocks
                                   ? "no allocation was sampled. Lower --heap-interval; or launch the command, since a "
                                     "new process's first 0.1 s is not watched."
                                   : "no allocation was sampled. Lower --heap-interval."
                             : "few allocations were sampled. For closer figures, lower --heap-interval.");
  if (account.event.unit == profile::Unit::time && account.samples.taken == 0 && account.waits.recorded == 0 &&
      account.pauses.empty())
    hints.emplace_back(account.capture.off_cpu
                           ? "nothing ran long enough to be sampled. Raise -F."
                           : "nothing ran long enough to be sampled. Raise -F, or see where it waits with --off-cpu.");
  // Even a runtime that names its code leaves out a few stubs.
  const auto unnamed_jit = account.frames.unnamed_by_reason.find(recording::SymbolStatus::no_jit_name);
  if (!is_explained && unnamed_jit != account.frames.unnamed_by_reason.end() &&
      100 * unnamed_jit->second > account.samples.periods)
    hints.push_back(fmt::format("some frames are in JIT code that has no names. {} docs/languages.md.",
                                jit || !profile::jit_option_can_help(profile) ? "See" : "Record with --jit; see"));
  if (const std::string_view caveat = analysis::caveat_for_inlining(profile); !caveat.empty())
    hints.emplace_back(caveat);
  return hints;
}

std::string jit_line(const profile::Profile& profile) {
  std::vector<std::string> files;
  files.reserve(profile.libraries.size());
  for (const profile::Library& library : profile.libraries) files.push_back(library.name);
  const bool unnamed = profile.account.frames.unnamed_by_reason.contains(recording::SymbolStatus::no_jit_name);
  return runtimes::describe_runtimes(files, unnamed);
}

}  // namespace

std::string samples_text(const profile::Account& account) {
  const profile::SampleCounts& samples = account.samples;
  const bool is_time = account.event.unit == profile::Unit::time;
  std::string text = fmt::format("{} sample{}{} in {}", samples.recorded, samples.recorded == 1 ? "" : "s",
                                 is_time ? "" : " of " + account.event.name,
                                 profile::duration_text(static_cast<double>(account.duration())));
  if (const std::uint64_t periods = account.waits.blocked_periods + account.waits.preempted_periods; periods > 0)
    text += fmt::format(" and {} of waiting", profile::duration_text(static_cast<double>(periods) *
                                                                     static_cast<double>(account.capture.period())));
  if (samples.recorded == 0) return text;
  // The other ways to unwind cannot tell.
  if (account.capture.unwind == recording::UnwindMode::automatic)
    text += fmt::format(", {} complete stacks", profile::percent_text(samples.complete_periods, samples.periods));
  if (!is_time) return text;
  return text + fmt::format(", about {:.1f}% overhead", account.overhead.estimated_percent);
}

void TerminalObserver::notice(std::string_view text) { say(text); }

void TerminalObserver::detail(std::string_view text) {
  if (ending_ == Ending::account) say(text);
}

void TerminalObserver::status(std::string_view text) { show_status(text); }

void TerminalObserver::progress(Nanos elapsed, const pipeline::Progress& progress) {
  const double complete = 100.0 * static_cast<double>(progress.complete) /
                          static_cast<double>(std::max<std::uint64_t>(progress.recorded, 1));
  show_status(fmt::format("skewless: {:.0f} s, {} samples, {} lost, {:.1f}% complete ", to_seconds(elapsed),
                          progress.recorded, progress.lost, complete));
}

void TerminalObserver::finished(const profile::Profile& profile, const std::vector<std::string>& files) {
  const profile::Account& account = profile.account;
  if (ending_ == Ending::account) {
    for (const profile::AccountLine& line : profile::describe(account)) say_topic(line.topic, line.text);
    for (const std::string& warning : account.warnings) say_topic("warning", warning);
    for (const std::string& hint : hints_for(profile, jit_)) say_topic("hint", hint);
    for (const std::string& path : files) say_topic("open", how_to_open(path));
    return;
  }
  if (ending_ == Ending::one_line) {
    say(fmt::format("{}: {}", fmt::join(files, ", "), samples_text(account)));
    return say_losses(account);
  }
  say_growth(profile);
  say_busiest(profile);
  say_largest_of_heap(profile);
  say(samples_text(account));
  for (const profile::EventAccount& event : account.events)
    if (event.event.unit == profile::Unit::occurrences || event.event.number != account.event.number)
      say(profile::event_text(event, account.capture));
  if (profile.heap.totals.samples > 0)
    for (const auto& [topic, text] : profile::heap_lines(profile.heap)) say(fmt::format("{}: {}", topic, text));
  if (jit_) say(jit_line(profile));
  say_shortcomings(profile);
  for (const std::string& hint : hints_for(profile, jit_)) say(hint);
  if (!files.empty()) say("next: " + how_to_open(files.front()));
}

}  // namespace skewless::cli
