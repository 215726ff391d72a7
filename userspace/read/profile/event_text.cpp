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
  if (samples.recorded == 0) return text;
  return text + fmt::format(", {} complete stacks, {} in the BPF program",
                            percent_text(samples.complete_periods, samples.periods), duration_text(account.walking_ns));
}

std::string heap_text(const Heap& heap) {
  if (heap.totals.samples == 0) return "no allocation was sampled";
  std::vector<std::string> parts;
  for (const HeapMeasure measure : kNativeMeasures) {
    const HeapEstimate& estimate = heap.totals[measure];
    const auto bytes = static_cast<double>(estimate.bytes);
    parts.push_back(estimate.bytes == 0
                        ? fmt::format("no sampled block {}", description_of(measure))
                        : fmt::format("{} ({}) {}", bytes_text(bytes), error_text(estimate.bytes_error(), bytes),
                                      description_of(measure)));
  }
  if (heap.totals.reserved_bytes != 0)
    parts.push_back(fmt::format("and {} more reserved but not touched",
                                bytes_text(static_cast<double>(heap.totals.reserved_bytes))));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace skewless::profile
