#include "profile/account_text.h"

#include <algorithm>

namespace skewless::profile {
namespace {

std::string time_text(Nanos time) { return duration_text(static_cast<double>(time)); }

// "3 depth_limit, 1 bad_frame"
template <typename Reason>
std::string reasons_text(const std::map<Reason, std::uint64_t>& counts) {
  std::string text;
  for (const auto& [cause, count] : counts)
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, recording::name_of(cause));
  return text;
}

std::string stacks_text(const Account& account) {
  const SampleCounts& samples = account.samples;
  // These two never claim to have reached the outermost frame.
  if (account.capture.unwind == recording::UnwindMode::leaf) return "innermost frames only (--unwind leaf)";
  if (account.capture.unwind == recording::UnwindMode::frame_pointers && samples.complete == 0)
    return "walked by frame pointers, which cannot tell whether a stack is whole";
  std::string text = percent_text(samples.complete, samples.recorded) + " whole";
  if (!account.incomplete.empty()) text += " (cut: " + reasons_text(account.incomplete) + ")";
  return text + ", " + percent_text(samples.unwound_in_kernel, samples.recorded) + " unwound in the kernel";
}

std::string names_text(const FrameCounts& frames) {
  std::string text = percent_text(frames.total - frames.unnamed, frames.total) + " of frames named";
  return frames.unnamed == 0 ? text : text + " (unnamed: " + reasons_text(frames.unnamed_by_reason) + ")";
}

std::string cost_text(const Account& account) {
  const Overhead& overhead = account.overhead;
  if (account.capture.interrupt_cost == 0)
    return fmt::format("estimated {:.2f}% or more: {:.1f} µs a sample for the stack walk; interrupt not measured",
                       overhead.estimated_percent, overhead.stack_walk_us);
  return fmt::format("estimated {:.2f}%: {:.1f} µs a sample (interrupt {:.1f}, stack walk {:.1f})",
                     overhead.estimated_percent, overhead.per_sample_us, overhead.interrupt_us, overhead.stack_walk_us);
}

std::string collector_text(const Account& account) {
  const Overhead& overhead = account.overhead;
  const std::string share =
      account.samples.recorded == 0 ? "" : fmt::format(" ({:.2f}% of the program's)", overhead.collector_percent);
  return fmt::format("{} of CPU{} and {} MiB, beside that cost", time_text(overhead.collector_cpu), share,
                     (overhead.collector_memory_bytes + kMiB / 2) / kMiB);
}

template <typename Spans>
std::string spans_text(const Spans& spans) {
  Distribution lengths;
  for (const auto& span : spans) lengths.add(std::max<Nanos>(span.end - span.start, 0));
  return fmt::format("{}, {} in all, the longest {}", spans.size(), duration_text(lengths.total()),
                     time_text(lengths.max()));
}

}  // namespace

std::string loss_text(recording::LossKind kind, std::uint64_t count) {
  switch (kind) {
    case recording::LossKind::ring_full:
      return fmt::format("{} samples, because the ring buffer was full; raise --buffer-size or lower -F", count);
    case recording::LossKind::throttled:
      return fmt::format("the kernel stopped a CPU clock {} times for firing too often; lower -F", count);
    case recording::LossKind::mapping_records:
      return fmt::format("{} records of mappings, forks or exits; frames near them may be unnamed", count);
    case recording::LossKind::tables_full:
      return fmt::format("{} files or processes had no room in the kernel's tables, and were unwound later", count);
    case recording::LossKind::markers: return fmt::format("{} markers, which did not fit", count);
    case recording::LossKind::waits: return fmt::format("{} waits, which could not be followed", count);
  }
  return {};
}

std::string duration_text(double nanoseconds) {
  if (nanoseconds < 999.5) return fmt::format("{:.0f} ns", nanoseconds);
  if (nanoseconds < 999.5e3) return fmt::format("{:.3g} µs", nanoseconds / 1e3);
  if (nanoseconds < 999.5e6) return fmt::format("{:.3g} ms", nanoseconds / 1e6);
  return nanoseconds < 100e9 ? fmt::format("{:.3g} s", nanoseconds / 1e9) : fmt::format("{:.0f} s", nanoseconds / 1e9);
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
  lines.push_back({"samples", fmt::format("{} recorded, {} lost, in {} at {} Hz", samples.recorded, samples.lost,
                                          time_text(account.duration()), account.capture.frequency)});
  for (const auto& [kind, count] : account.lost) lines.push_back({"lost", loss_text(kind, count)});
  if (const WaitCounts& waits = account.waits; waits.recorded > 0) {
    const auto period = static_cast<double>(account.capture.period());
    lines.push_back({"waits", fmt::format("{} recorded, {} whole: {} blocked, {} preempted", waits.recorded,
                                          percent_text(waits.complete, waits.recorded),
                                          duration_text(static_cast<double>(waits.blocked_periods) * period),
                                          duration_text(static_cast<double>(waits.preempted_periods) * period))});
  }
  if (samples.recorded > 0) lines.push_back({"stacks", stacks_text(account)});
  if (account.frames.total > 0) lines.push_back({"names", names_text(account.frames)});
  if (samples.recorded > 0) lines.push_back({"cost", cost_text(account)});
  lines.push_back({"collector", collector_text(account)});
  if (const Distribution& intervals = account.intervals; intervals.count() > 0) {
    lines.push_back({"intervals", fmt::format("min {}, mean {}, p99 {}, max {}", time_text(intervals.min()),
                                              duration_text(intervals.mean()), time_text(intervals.percentile(99)),
                                              time_text(intervals.max()))});
    lines.push_back({"gaps", account.gaps.empty() ? "none" : spans_text(account.gaps)});
  }
  if (!account.pauses.empty()) lines.push_back({"pauses", spans_text(account.pauses)});
  return lines;
}

std::string remedy(const Profile& profile, const MissingSymbols& missing) {
  const recording::ModuleKind kind = profile.libraries[missing.library].kind;
  if (kind == recording::ModuleKind::jit) return "record with --jit, or have the runtime write a perf map or jitdump";
  if (kind == recording::ModuleKind::kernel) return "for BPF programs, set net.core.bpf_jit_kallsyms to 1";
  if (kind == recording::ModuleKind::unmapped) return "none: these addresses lay in no known mapping";
  if (kind == recording::ModuleKind::vdso) return "install the kernel's debug symbols, then export again";
  if (missing.reason == recording::SymbolStatus::file_missing)
    return "the file is gone or has changed: export with --symbols DIR, where DIR holds the one that ran";
  return "install its debug symbols, or set DEBUGINFOD_URLS, or pass --symbols DIR; then export again";
}

}  // namespace skewless::profile
