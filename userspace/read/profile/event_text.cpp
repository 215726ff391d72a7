#include "read/profile/event_text.h"

#include <fmt/format.h>

#include "read/profile/account_text.h"

namespace skewless::profile {

std::string bytes_text(double bytes) {
  if (std::abs(bytes) < 999.5) return fmt::format("{:.0f} B", bytes);
  const char* prefix = "KMGTPE";
  for (bytes /= 1024; std::abs(bytes) >= 999.5 && prefix[1] != '\0'; bytes /= 1024) ++prefix;
  const int decimals = std::abs(bytes) < 9.995 ? 2 : std::abs(bytes) < 99.95 ? 1 : 0;
  return fmt::format("{:.{}f} {}iB", bytes, decimals, *prefix);
}

std::string error_text(double error, double of) {
  if (error == 0 || of == 0) return "exact";
  const double percent = std::max(100 * error / of, 0.1);
  return fmt::format("±{:.{}f}%", percent, percent < 9.95 ? 1 : 0);
}

std::string event_text(const EventAccount& account, const recording::Capture& capture) {
  const Event& event = account.event;
  const SampleCounts& samples = account.samples;
  std::string text = event.name + ": ";
  if (!capture.imported_from.empty())
    return text + fmt::format("{} samples that weigh {} in all, {} lost, {} complete stacks", samples.recorded,
                              samples.periods * event.per_sample, samples.lost,
                              percent_text(samples.complete_periods, samples.periods));
  if (event.unit == Unit::occurrences) text += fmt::format("{} occurred; ", account.occurred);
  text += fmt::format("{} samples", samples.recorded);
  if (event.unit == Unit::bytes)
    text += fmt::format(" (one for each {})", bytes_text(static_cast<double>(event.per_sample)));
  else if (event.per_sample > 1)
    text += fmt::format(" (one in {})", event.per_sample);
  if (samples.periods > samples.recorded) text += fmt::format(", thinned from {}", samples.periods);
  text += fmt::format(", {} lost", samples.lost);
  // While the collector is far behind, gaps grow long, and the last has no sample to end it.
  if (const std::uint64_t covered = samples.periods * event.per_sample;
      samples.periods > samples.recorded && samples.lost == 0 && event.unit == Unit::occurrences &&
      100 * covered < 99 * account.occurred)
    text += fmt::format(", {} in no stack, since they followed the last samples", account.occurred - covered);
  if (samples.recorded == 0) return text;
  return text + fmt::format(", {} complete stacks, {} in the BPF program",
                            percent_text(samples.complete_periods, samples.periods), duration_text(account.walking_ns));
}

std::string followed_text(const Unfollowed& unfollowed) {
  const std::string shortest = duration_text(static_cast<double>(unfollowed.shortest));
  const std::string longest = duration_text(static_cast<double>(unfollowed.longest));
  return shortest == longest ? longest : shortest + " to " + longest;
}

namespace {

// "1.25 MiB (±3.1%)"
std::string estimated_bytes_text(const HeapEstimate& estimate) {
  const auto bytes = static_cast<double>(estimate.bytes);
  return fmt::format("{} ({})", bytes_text(bytes), error_text(estimate.bytes_error(), bytes));
}

std::string managed_heap_text(const Heap& heap) {
  return fmt::format("{} allocated{}; what is live there, or was at the peak, is not known",
                     estimated_bytes_text(heap.totals[HeapMeasure::managed]),
                     heap.coverage.managed < 1 ? fmt::format(", going by the {:.0f}% of the time that was watched",
                                                             100 * heap.coverage.managed)
                                               : "");
}

std::string heap_watch_text(const Heap& heap) {
  std::vector<std::string> parts;
  const HeapCoverage& coverage = heap.coverage;
  if (coverage.has_older_blocks)
    parts.emplace_back("blocks from before the watch, or from a new process's first 0.1 s, are in no figure");
  if (coverage.allocations < 1 || coverage.frees < 1)
    parts.push_back(
        fmt::format("in bursts: allocations {:.3g}% of the time, and frees {:.3g}%; growth is scaled to all of it; the "
                    "rest is of the bursts alone",
                    100 * coverage.allocations, 100 * coverage.frees));
  if (coverage.growth_scale >= 1.05)
    parts.push_back(
        fmt::format("bursts held the program up, so growth is raised {:.1f} times, toward that of its resident memory; "
                    "a leak by the clock is then overrated, beside one by the work",
                    coverage.growth_scale));
  if (const Unfollowed& unfollowed = heap.totals.unfollowed; unfollowed.bytes != 0)
    parts.push_back(fmt::format("{} outlived their burst, after {}, and are not counted as live",
                                bytes_text(static_cast<double>(unfollowed.bytes)), followed_text(unfollowed)));
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string heap_text(const Heap& heap) {
  if (heap.totals.samples == 0) return "no allocation was sampled";
  std::vector<std::string> parts;
  for (const HeapMeasure measure : kNativeMeasures) {
    const HeapEstimate& estimate = heap.totals[measure];
    parts.push_back(fmt::format("{} {}", estimate.bytes == 0 ? "no sampled block" : estimated_bytes_text(estimate),
                                description_of(measure)));
  }
  if (heap.totals.reserved_bytes != 0)
    parts.push_back(fmt::format("and {} more reserved but not touched",
                                bytes_text(static_cast<double>(heap.totals.reserved_bytes))));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

std::vector<std::pair<std::string, std::string>> heap_lines(const Heap& heap) {
  std::vector<std::pair<std::string, std::string>> lines;
  if (!heap.recorded) return lines;
  if (heap.has_managed()) lines.emplace_back("managed", managed_heap_text(heap));
  const bool has_native = heap.totals[HeapMeasure::allocated].bytes + heap.totals[HeapMeasure::peak].bytes != 0;
  if (heap.has_managed() && !has_native) return lines;
  lines.emplace_back("heap", heap_text(heap) + (heap.has_managed() ? ", by native code" : ""));
  if (std::string watch = heap_watch_text(heap); !watch.empty()) lines.emplace_back("watched", std::move(watch));
  if (const double rate = heap.coverage.unexplained_growth; rate > 0)
    lines.emplace_back(
        "growing",
        fmt::format(
            "resident memory grew by {} a minute that no stack explains, since the bursts saw too little. Suspect what "
            "was not freed while it was followed. To see more, lower --heap-interval or raise --max-overhead",
            bytes_text(60 * rate)));
  return lines;
}

}  // namespace skewless::profile
