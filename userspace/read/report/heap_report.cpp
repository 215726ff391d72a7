#include "read/report/heap_report.h"

#include <algorithm>
#include <map>
#include <span>

#include "read/analysis/heap_sites.h"
#include "read/profile/account_text.h"
#include "read/profile/event_text.h"

namespace skewless::report {
namespace heap_report {
namespace {

using profile::HeapMeasure;

std::vector<HeapMeasure> chosen_first(const profile::Heap& heap) {
  std::vector<HeapMeasure> measures(profile::kNativeMeasures.begin(), profile::kNativeMeasures.end());
  std::stable_partition(measures.begin(), measures.end(), [&](HeapMeasure each) { return each == heap.measure; });
  return measures;
}

std::string title_of(const profile::Profile& profile, HeapMeasure measure, std::string_view by) {
  const std::string when =
      measure == HeapMeasure::peak
          ? fmt::format(" ({:.3f} s)", to_seconds(profile.heap.peak_time - profile.account.capture.start))
          : "";
  return fmt::format("Heap {}{}, by {}", description_of(measure), when, by);
}

struct Extent {
  std::size_t rows = 0;
  std::size_t frames = 1;
};

void write_sites(const profile::Profile& profile, std::span<const analysis::HeapSite> sites, HeapMeasure measure,
                 std::string_view by, Extent extent, const TextWriter& out) {
  sites = {sites.begin(), std::ranges::find(sites, 0U, [&](const auto& site) { return site.totals[measure].bytes; })};
  if (sites.empty()) return;
  Table table({"share", "bytes", "error", "blocks", "error", "library", "function"}, 5);
  const std::size_t shown = std::min(sites.size(), extent.rows);
  for (const analysis::HeapSite& site : sites.first(shown)) {
    const profile::HeapEstimate& estimate = site.totals[measure];
    const auto bytes = static_cast<double>(estimate.bytes);
    const profile::Function& first = profile.functions[site.functions.front()];
    table.add({profile::percent_text(estimate.bytes, profile.heap.totals[measure].bytes), profile::bytes_text(bytes),
               profile::error_text(estimate.bytes_error(), bytes), fmt::format("{:.0f}", estimate.blocks),
               profile::error_text(estimate.blocks_error(), estimate.blocks), first.library, first.shown()});
    const std::size_t frames = std::min(site.functions.size(), extent.frames);
    for (const profile::FunctionId caller : std::span(site.functions).subspan(1, frames - 1))
      table.add({"", "", "", "", "", profile.functions[caller].library, "← " + profile.functions[caller].shown()});
    if (frames < site.functions.size())
      table.add({"", "", "", "", "", "", fmt::format("← {} more (--by stack)", site.functions.size() - frames)});
  }
  out.table(title_of(profile, measure, by), table, sites.size() - shown);
}

void write_reserved(const profile::Profile& profile, std::size_t top, const TextWriter& out) {
  const auto reserved = [](const analysis::HeapSite& site) { return site.totals.reserved_bytes; };
  std::vector<analysis::HeapSite> sites = analysis::heap_by_function(profile, profile.heap.measure);
  std::erase_if(sites, [&](const analysis::HeapSite& site) { return reserved(site) == 0; });
  std::ranges::stable_sort(sites, std::greater{}, reserved);
  Table table({"bytes", "library", "function"}, 1);
  const std::size_t shown = std::min(sites.size(), top);
  for (const analysis::HeapSite& site : std::span(sites).first(shown)) {
    const profile::Function& function = profile.functions[site.functions.front()];
    table.add({profile::bytes_text(static_cast<double>(reserved(site))), function.library, function.name});
  }
  if (!sites.empty())
    out.table("Address space that was reserved but not touched, by function", table, sites.size() - shown);
}

// "strdup ← count_line ← main". A script's function says more than the interpreter's that lie before it.
std::string short_stack(const profile::Profile& profile, std::span<const profile::FunctionId> stack) {
  constexpr std::size_t kFrames = 3;
  const auto is_script = [&](profile::FunctionId id) { return profile.functions[id].is_script(); };
  const auto script = std::ranges::find_if(stack, is_script);
  std::string text = profile.functions[stack.front()].name;
  if (script != stack.end() && script - stack.begin() > 1) text += " ← …";
  std::size_t shown = 1;
  for (const profile::FunctionId caller : stack.subspan(1))
    if ((script == stack.end() || is_script(caller)) && shown++ < kFrames)
      text += " ← " + profile.functions[caller].name;
  return text;
}

void write_totals(const profile::HeapTotals& totals, JsonWriter& json) {
  json.field("samples", totals.samples);
  json.field("reserved_bytes", totals.reserved_bytes);
  for (const HeapMeasure measure : profile::kNativeMeasures) {
    const profile::HeapEstimate& estimate = totals[measure];
    json.field(fmt::format("{}_bytes", name_of(measure)), estimate.bytes);
    json.field(fmt::format("{}_bytes_error", name_of(measure)), std::llround(estimate.bytes_error()));
    json.field(fmt::format("{}_blocks", name_of(measure)), std::llround(estimate.blocks));
    json.field(fmt::format("{}_blocks_error", name_of(measure)), std::llround(estimate.blocks_error()));
  }
}

}  // namespace
}  // namespace heap_report

Table largest_stacks(const profile::Profile& profile, profile::HeapMeasure measure) {
  using namespace heap_report;
  constexpr std::size_t kRows = 5;
  std::map<std::string, std::uint64_t> bytes_of;
  for (const analysis::HeapSite& site : analysis::heap_by_stack(profile, measure))
    if (const std::uint64_t bytes = site.totals[measure].bytes; bytes != 0 && !site.functions.empty())
      bytes_of[short_stack(profile, site.functions)] += bytes;
  std::vector<std::pair<std::string, std::uint64_t>> rows(bytes_of.begin(), bytes_of.end());
  std::ranges::stable_sort(rows, std::greater{}, [](const auto& row) { return row.second; });
  Table table({"share", "bytes", "allocated by"}, 2);
  for (const auto& [stack, bytes] : std::span(rows).first(std::min(rows.size(), kRows)))
    table.add({profile::percent_text(bytes, profile.heap.totals[measure].bytes),
               profile::bytes_text(static_cast<double>(bytes)), stack});
  return table;
}

void write_heap_overview(const profile::Profile& profile, std::size_t top, const TextWriter& out) {
  using namespace heap_report;
  constexpr Extent kStacks{3, 8};
  if (profile.heap.totals[HeapMeasure::live].bytes != 0)
    out.table("Heap live at the end: the largest", largest_stacks(profile, HeapMeasure::live), 0);
  for (const HeapMeasure measure : chosen_first(profile.heap))
    write_sites(profile, analysis::heap_by_function(profile, measure), measure, "function", {top}, out);
  write_reserved(profile, top, out);
  if (profile.unit() != profile::Unit::bytes) return;
  const HeapMeasure measure = profile.heap.measure;
  std::vector<analysis::HeapSite> stacks = analysis::heap_by_stack(profile, measure);
  stacks.resize(std::min(stacks.size(), kStacks.rows));
  write_sites(profile, stacks, measure, "stack: the largest", {top, kStacks.frames}, out);
}

void write_heap_stacks(const profile::Profile& profile, std::size_t top, const TextWriter& out) {
  using namespace heap_report;
  for (const HeapMeasure measure : chosen_first(profile.heap))
    write_sites(profile, analysis::heap_by_stack(profile, measure), measure, "stack", {top, SIZE_MAX}, out);
}

void write_heap(const profile::Profile& profile, const ReportViews& views, JsonWriter& json) {
  using namespace heap_report;
  const profile::Heap& heap = profile.heap;
  if (!heap.recorded) return;
  json.key("heap_total").object([&] {
    json.field("interval_bytes", profile.account.capture.heap_interval);
    json.field("peak_time", to_seconds(heap.peak_time - profile.account.capture.start));
    write_totals(heap.totals, json);
  });
  json.key("heap").objects(analysis::heap_by_function(profile, heap.measure), [&](const analysis::HeapSite& site) {
    json.field("function", profile.functions[site.functions.front()].name);
    json.field("library", profile.functions[site.functions.front()].library);
    write_totals(site.totals, json);
  });
  if (!views.by.contains("stack")) return;
  json.key("heap_stacks").objects(analysis::heap_by_stack(profile, heap.measure), [&](const analysis::HeapSite& site) {
    json.key("stack").array([&] {
      for (const profile::FunctionId function : site.functions) json.value(profile.functions[function].name);
    });
    write_totals(site.totals, json);
  });
}

}  // namespace skewless::report
