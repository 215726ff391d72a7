#include "read/profile/account_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "read/profile/clock_time.h"
#include "read/profile/event_text.h"
#include "read/profile/unread_runtimes.h"

namespace skewless::profile {
namespace {

std::string time_text(Nanos time) { return duration_text(static_cast<double>(time)); }

std::string_view reason_name(const std::string& cause) { return cause; }
std::string_view reason_name(auto cause) { return recording::name_of(cause); }

// " (not: 3 depth_limit, 1 bad_frame)", or nothing without counts. With a `whole`, they are shown as shares of it.
template <typename Reason>
std::string reasons_text(std::string_view heading, const std::map<Reason, std::uint64_t>& counts,
                         std::optional<std::uint64_t> whole = {}) {
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [cause, count] : counts)
    parts.push_back(
        fmt::format("{} {}", whole ? percent_text(count, *whole) : std::to_string(count), reason_name(cause)));
  return parts.empty() ? "" : fmt::format(" ({}: {})", heading, fmt::join(parts, ", "));
}

std::string stacks_text(const Account& account) {
  const SampleCounts& samples = account.samples;
  const bool imported = !account.capture.imported_from.empty();
  // These two never claim to have reached the outermost frame.
  if (account.capture.unwind == recording::UnwindMode::leaf)
    return imported ? "innermost frames only" : "innermost frames only (--unwind leaf)";
  if (account.capture.unwind == recording::UnwindMode::frame_pointers && samples.complete == 0)
    return "walked by frame pointers, which cannot tell whether a stack is complete";
  std::string text = percent_text(samples.complete_periods, samples.periods) + " complete";
  text += reasons_text("truncated", account.incomplete);
  if (samples.joined > 0) text += fmt::format(", {} of them joined to an earlier stack", samples.joined);
  if (imported || account.capture.engine != recording::Engine::bpf) return text;
  return text + ", " + percent_text(samples.unwound_in_kernel, samples.recorded) + " unwound in the kernel";
}

// Shares are of time: one long wait that is truncated matters more than a thousand short ones that are not.
std::string waits_text(const Account& account) {
  const WaitCounts& waits = account.waits;
  const std::uint64_t all = waits.blocked_periods + waits.preempted_periods;
  const auto length = [&](std::uint64_t periods) {
    return duration_text(static_cast<double>(periods) * static_cast<double>(account.capture.period()));
  };
  const std::string count = waits.seen == 0
                                ? fmt::format("{} recorded", waits.recorded)
                                : fmt::format("{} of {} kept{}", percent_text(waits.kept, waits.seen), waits.seen,
                                              waits.kept < waits.seen ? ", and weighted to stand for all" : "");
  const std::string unwoken =
      waits.without_wakeup == 0 ? "" : fmt::format("; the kernel reported no wake-up for {}", waits.without_wakeup);
  return fmt::format("{}: {} blocked, {} preempted; {} of that time has a complete stack{}{}", count,
                     length(waits.blocked_periods), length(waits.preempted_periods),
                     percent_text(waits.complete_periods, all),
                     reasons_text("truncated", waits.incomplete_periods, all), unwoken);
}

std::string rates_text(const Account& account) {
  const auto hertz = [&](double divisor) { return fmt::format("{:.0f} Hz", account.capture.frequency / divisor); };
  const auto& periods = account.periods_by_divisor;
  const SampleCounts& samples = account.samples;
  const std::string range =
      periods.size() == 1
          ? hertz(periods.begin()->first)
          : fmt::format("between {} and {}, {} on average,", hertz(periods.rbegin()->first),
                        hertz(periods.begin()->first),
                        hertz(static_cast<double>(samples.periods) / static_cast<double>(samples.recorded)));
  return fmt::format("lowered to {} to stay within --max-overhead. Samples are weighted: counts are in periods of {}",
                     range, time_text(account.capture.period()));
}

std::string scripts_text(const std::string& runtime, const ScriptCounts& counts) {
  return fmt::format("{}: {} of {} stacks have every script frame{}", runtime,
                     percent_text(counts.complete, counts.total), counts.total, reasons_text("not", counts.failed));
}

std::string symbols_text(const FrameCounts& frames) {
  std::string text = percent_text(frames.total - frames.unnamed, frames.total) + " of frames symbolized";
  return frames.unnamed == 0 ? text : text + reasons_text("not", frames.unnamed_by_reason);
}

std::string overhead_text(const Account& account) {
  const Overhead& overhead = account.overhead;
  if (account.capture.clock == recording::Clock::tick)
    return fmt::format("estimated {:.2f}%: {:.1f} µs a sample for the stack walk; the tick adds no interrupt",
                       overhead.estimated_percent, overhead.stack_walk_us);
  if (account.capture.engine == recording::Engine::perf)
    return account.capture.interrupt_cost == 0
               ? "unknown: the interrupt could not be measured"
               : fmt::format("estimated {:.2f}%: {:.1f} µs a sample for the interrupt and the copy of the stack",
                             overhead.estimated_percent, overhead.per_sample_us);
  if (account.capture.interrupt_cost == 0)
    return fmt::format("estimated {:.2f}% or more: {:.1f} µs a sample for the stack walk; interrupt not measured",
                       overhead.estimated_percent, overhead.stack_walk_us);
  return fmt::format("estimated {:.2f}%: {:.1f} µs a sample (interrupt {:.1f}, stack walk {:.1f})",
                     overhead.estimated_percent, overhead.per_sample_us, overhead.interrupt_us, overhead.stack_walk_us);
}

std::string collector_text(const Account& account) {
  const Overhead& overhead = account.overhead;
  const std::string share = account.samples.recorded == 0 || account.event.unit != Unit::time
                                ? ""
                                : fmt::format(" ({:.2f}% of the program's)", overhead.collector_percent);
  return fmt::format("{} of CPU{} and {} MiB{}", time_text(overhead.collector_cpu), share,
                     (overhead.collector_memory_bytes + kMiB / 2) / kMiB,
                     account.event.unit == Unit::time ? ", beside that overhead" : "");
}

template <typename Spans>
std::string spans_text(const Spans& spans) {
  Distribution lengths;
  for (const auto& span : spans) lengths.add(std::max<Nanos>(span.end - span.start, 0));
  return fmt::format("{}, {} in all, the longest {}", spans.size(), duration_text(lengths.total()),
                     time_text(lengths.max()));
}

std::string gaps_text(const Account& account) {
  return fmt::format("{}: {} ticks missed, under another BPF program, with interrupts off or in the hypervisor",
                     spans_text(account.gaps), account.missed_ticks);
}

std::string files_text(const FileCounts& files) {
  std::string text = fmt::format("{} read", files.read);
  if (files.hosts > 1) text += fmt::format(" from {} hosts", files.hosts);
  if (files.damaged > 0) text += fmt::format(" ({} only in part)", files.damaged);
  for (const auto& [count, what] : {std::pair{files.left_out, "left out by the filters"},
                                    {files.copies, "left out as copies"},
                                    {files.unreadable, "unreadable"},
                                    {files.removed, "removed meanwhile"}})
    if (count > 0) text += fmt::format(", {} {}", count, what);
  return fmt::format("{}; {} and {} between them", text, counted_text(files.gaps, "gap"),
                     counted_text(files.overlaps, "overlap"));
}

}  // namespace

std::string loss_text(recording::LossKind kind, std::uint64_t count) {
  switch (kind) {
    case recording::LossKind::ring_full:
      return fmt::format("{} samples, because the ring buffer was full; raise --buffer-size or lower -F", count);
    case recording::LossKind::throttled:
      return fmt::format("the kernel stopped a CPU clock {} times for firing too often; lower -F", count);
    case recording::LossKind::mapping_records:
      return fmt::format("{} records of mappings, forks or exits; frames near them may have no symbol", count);
    case recording::LossKind::tables_full:
      return fmt::format("{} files or processes had no room in the kernel's tables, and were unwound later", count);
    case recording::LossKind::markers: return fmt::format("{} markers, which did not fit", count);
    case recording::LossKind::marker_sources:
      return fmt::format("any markers of {} processes, from before they were found or because they were not", count);
    case recording::LossKind::waits: return fmt::format("{} waits, which could not be followed", count);
    case recording::LossKind::socket_calls:
      return fmt::format("{} reads and writes of sockets, and so some requests; raise --buffer-size", count);
    case recording::LossKind::overlapping:
      return fmt::format("{} exchanges whose requests cannot be told apart, as under HTTP/2 or pipelining", count);
    case recording::LossKind::unanswered:
      return fmt::format(
          "{} requests that got no reply, as when the client gives up: they may be the slowest, and are in no duration",
          count);
    case recording::LossKind::task_stacks:
      return fmt::format("{} stacks of suspended tasks, which changed while they were read", count);
    case recording::LossKind::no_walk_state:
      return fmt::format("{} samples, because too many events were under way on one CPU; raise -c", count);
    case recording::LossKind::events_skipped:
      return fmt::format("{} events, of any process, which fired while their CPU was taking another sample", count);
    case recording::LossKind::heap_releases:
      return fmt::format("{} frees, because the ring buffer was full: their blocks seem live; raise --buffer-size",
                         count);
  }
  return {};
}

std::string mismatch_text(const RunTimeMismatch& mismatch) {
  return fmt::format(
      "{} ran for {} by the scheduler's count, but the samples stand for {}. Work that keeps step with the tick is "
      "sampled too seldom or too often: record with --clock timer.",
      mismatch.tid == 0 ? "all threads together" : fmt::format("thread {} (tid {})", mismatch.name, mismatch.tid),
      duration_text(mismatch.scheduled_ns), duration_text(mismatch.sampled_ns));
}

std::string duration_text(double nanoseconds) {
  if (nanoseconds < 999.5) return fmt::format("{:.0f} ns", nanoseconds);
  if (nanoseconds < 999.5e3) return fmt::format("{:.3g} µs", nanoseconds / 1e3);
  if (nanoseconds < 999.5e6) return fmt::format("{:.3g} ms", nanoseconds / 1e6);
  return nanoseconds < 100e9 ? fmt::format("{:.3g} s", nanoseconds / 1e9) : fmt::format("{:.0f} s", nanoseconds / 1e9);
}

std::string counted_text(const Extremes& lengths, std::string_view what) {
  if (lengths.count() == 0) return fmt::format("no {}", what);
  return fmt::format("{} {}{} of {}{}", lengths.count(), what, lengths.count() > 1 ? "s" : "",
                     duration_text(lengths.total()), lengths.count() > 1 ? " in all" : "");
}

std::string filtered_text(const Profile& profile) {
  const Account& account = profile.account;
  std::string text = "to " + profile.periods_with_unit(profile.total_periods());
  if (profile.start > account.capture.start || profile.end < account.end)
    text += ", from " + clock_span_text(account.to_unix(profile.start), account.to_unix(profile.end));
  return text;
}

std::string percent_text(std::uint64_t part, std::uint64_t whole) {
  if (part == 0) return "0%";
  if (part >= whole) return "100%";
  const double percent = 100 * static_cast<double>(part) / static_cast<double>(whole);
  return percent < 0.05 ? "<0.1%" : fmt::format("{:.1f}%", std::min(percent, 99.9));
}

std::vector<AccountLine> describe(const Account& account) {
  const SampleCounts& samples = account.samples;
  std::vector<AccountLine> lines;
  const bool tick = account.capture.clock == recording::Clock::tick;
  const bool is_time = account.event.unit == Unit::time;
  const char* const user_only = account.capture.user_only ? ", of user time only" : "";
  const std::string source =
      is_time ? fmt::format(" at {} Hz{}", account.capture.frequency, tick ? " on the scheduler's tick" : user_only)
              : ", of " + account.event.name;
  lines.push_back({"samples", fmt::format("{} recorded, {} lost, in {}{}", samples.recorded, samples.lost,
                                          time_text(account.duration()), source)});
  lines.push_back({"time", clock_span_text(account.capture.start_unix, account.to_unix(account.end))});
  if (account.files) lines.push_back({"files", files_text(*account.files)});
  for (const EventAccount& event : account.events)
    if (!is_time || account.events.size() > 1) lines.push_back({"event", event_text(event, account.capture)});
  if (samples.periods > samples.recorded && account.capture.imported_from.empty())
    lines.push_back(
        {"rate", is_time ? rates_text(account)
                         : fmt::format("one in {:.3g} on average was kept, to stay within --max-overhead. Samples are "
                                       "weighted to stand for all",
                                       static_cast<double>(samples.periods) / static_cast<double>(samples.recorded))});
  for (const auto& [kind, count] : account.lost) {
    const bool by_perf = kind == recording::LossKind::ring_full && !account.capture.imported_from.empty();
    lines.push_back(
        {"lost", by_perf ? fmt::format("{} samples, because perf's buffer was full; raise its -m or lower -F", count)
                         : loss_text(kind, count)});
  }
  if (account.waits.recorded > 0) lines.push_back({"waits", waits_text(account)});
  if (samples.recorded > 0) lines.push_back({"stacks", stacks_text(account)});
  for (const auto& [runtime, counts] : account.scripts) lines.push_back({"scripts", scripts_text(runtime, counts)});
  if (account.frames.total > 0) lines.push_back({"symbols", symbols_text(account.frames)});
  if (account.capture.imported_from.empty()) {
    if (samples.recorded > 0 && is_time) lines.push_back({"overhead", overhead_text(account)});
    lines.push_back({"collector", collector_text(account)});
  } else {
    lines.push_back({"imported", "from " + account.capture.imported_from + ", whose overhead is unknown"});
  }
  if (const Distribution& intervals = account.intervals; intervals.count() > 0 && is_time) {
    lines.push_back({"intervals", fmt::format("min {}, mean {}, p99 {}, max {}", time_text(intervals.min()),
                                              duration_text(intervals.mean()), time_text(intervals.percentile(99)),
                                              time_text(intervals.max()))});
    lines.push_back({"gaps", account.gaps.empty() ? "none" : gaps_text(account)});
  }
  if (!account.pauses.empty()) lines.push_back({"pauses", spans_text(account.pauses)});
  return lines;
}

std::string remedy(const Profile& profile, const MissingSymbols& missing) {
  const recording::ModuleKind kind = profile.libraries[missing.library].kind;
  if (kind == recording::ModuleKind::jit)
    return jit_option_can_help(profile) ? "record with --jit, or have the runtime write a perf map or jitdump"
                                        : "none, unless the program can write a perf map or jitdump";
  if (kind == recording::ModuleKind::kernel) return "for BPF programs, set net.core.bpf_jit_kallsyms to 1";
  if (kind == recording::ModuleKind::unmapped) return "none: these addresses lay in no known mapping";
  if (kind == recording::ModuleKind::vdso) return "install the kernel's debug symbols, then export again";
  if (missing.reason == recording::SymbolStatus::file_missing)
    return "the file is gone or has changed: export with --symbols DIR, where DIR holds the one that ran";
  if (is_unread_interpreter(profile.libraries[missing.library]) && !describe_unread_runtimes(profile).empty())
    return "none for the script: debug symbols would name only the interpreter's own functions";
  return "install its debug symbols, or set DEBUGINFOD_URLS, or pass --symbols DIR; then export again";
}

}  // namespace skewless::profile
