#include "read/report/heap_report.h"

#include <algorithm>
#include <map>
#include <span>

#include "read/analysis/breakdown.h"
#include "read/analysis/call_sites.h"
#include "read/profile/event_text.h"
#include "read/report/times.h"

namespace skewless::report {
namespace {

using profile::HeapMeasure;

std::vector<HeapMeasure> chosen_first(const profile::Heap& heap) {
  std::vector<HeapMeasure> measures(profile::kHeapMeasures.begin(), profile::kHeapMeasures.end());
  std::stable_partition(measures.begin(), measures.end(), [&](HeapMeasure each) { return each == heap.measure; });
  return measures;
}

// A measure of the native heap, by which to order that.
HeapMeasure native_order(const profile::Heap& heap) {
  return heap.measure == HeapMeasure::managed ? HeapMeasure::allocated : heap.measure;
}

std::string rate_text(const profile::Growth& growth) { return profile::bytes_text(60 * growth.rate); }

// Go does not tell the sizes of its objects unless it samples them itself.
std::string blocks_text(const profile::HeapEstimate& estimate) {
  return estimate.blocks != 0 ? fmt::format("{:.0f}", estimate.blocks) : "?";
}

std::string title_of(const profile::Profile& profile, HeapMeasure measure, std::string_view by) {
  const std::string when =
      measure == HeapMeasure::peak ? " (" + moment_text(profile, profile.heap.peak_time) + ")" : "";
  return fmt::format("Heap {}{}, by {}", description_of(measure), when, by);
}

void write_heap_table(const profile::Profile& profile, std::span<const analysis::HeapSite> sites, HeapMeasure measure,
                      std::string_view by, std::size_t top, std::size_t most_frames, const TextWriter& out) {
  const bool is_growth = measure == HeapMeasure::growth;
  const auto is_empty = [&](const analysis::HeapSite& site) {
    return is_growth ? site.totals.growth.rate <= 0 : site.totals[measure].bytes == 0;
  };
  sites = {sites.begin(), std::ranges::find_if(sites, is_empty)};
  if (sites.empty()) return;
  Table table({"share", "bytes", "error", is_growth ? "a minute" : "blocks", "error", "library", "function"}, 5);
  for (const analysis::HeapSite& site : table.limit(sites, top)) {
    const profile::HeapEstimate& estimate = site.totals[measure];
    const profile::Growth& growth = site.totals.growth;
    const auto bytes = static_cast<double>(estimate.bytes);
    const profile::Function& first = profile.functions[site.functions.front()];
    table.add({profile::percent_text(estimate.bytes, profile.heap.totals[measure].bytes), profile::bytes_text(bytes),
               profile::error_text(estimate.bytes_error(), bytes),
               is_growth ? rate_text(growth) : blocks_text(estimate),
               is_growth              ? profile::error_text(growth.error(), growth.rate)
               : estimate.blocks != 0 ? profile::error_text(estimate.blocks_error(), estimate.blocks)
                                      : "",
               first.library, first.shown()});
    const std::size_t frames = std::min(site.functions.size(), most_frames);
    for (const profile::FunctionId caller : std::span(site.functions).subspan(1, frames - 1))
      table.add({"", "", "", "", "", profile.functions[caller].library, "← " + profile.functions[caller].shown()});
    if (frames < site.functions.size())
      table.add({"", "", "", "", "", "", fmt::format("← {} more (--by stack)", site.functions.size() - frames)});
  }
  out.table(title_of(profile, measure, by), table);
}

void write_reserved(const profile::Profile& profile, std::size_t top, const TextWriter& out) {
  const auto reserved = [](const analysis::HeapSite& site) { return site.totals.reserved_bytes; };
  std::vector<analysis::HeapSite> sites = analysis::heap_by_function(profile, native_order(profile.heap));
  std::erase_if(sites, [&](const analysis::HeapSite& site) { return reserved(site) == 0; });
  std::ranges::stable_sort(sites, std::greater{}, reserved);
  Table table({"bytes", "library", "function"}, 1);
  for (const analysis::HeapSite& site : table.limit(sites, top)) {
    const profile::Function& function = profile.functions[site.functions.front()];
    table.add({profile::bytes_text(static_cast<double>(reserved(site))), function.library, function.name});
  }
  if (!sites.empty()) out.table("Address space that was reserved but not touched, by function", table);
}

// "strdup ← count_line ← main". A script's function says more than the interpreter's that lie before it, and the user's
// more than those that come with the language.
std::string short_stack(const profile::Profile& profile, std::span<const profile::FunctionId> stack) {
  constexpr std::size_t kFrames = 3;
  const auto is_users = [&](profile::FunctionId id) {
    const profile::Function& function = profile.functions[id];
    return function.is_script() && analysis::runtime_folder_of(profile.files[function.file]).empty();
  };
  const bool has_users = std::ranges::any_of(stack, is_users);
  const auto is_script = [&](profile::FunctionId id) {
    return has_users ? is_users(id) : profile.functions[id].is_script();
  };
  const auto script = std::ranges::find_if(stack, is_script);
  std::string text = profile.functions[stack.front()].name;
  if (script != stack.end() && script - stack.begin() > 1) text += " ← …";
  std::size_t shown = 1;
  for (const profile::FunctionId caller : stack.subspan(1))
    if ((script == stack.end() || is_script(caller)) && shown++ < kFrames)
      text += " ← " + profile.functions[caller].name;
  return text;
}

// The first `most` by `amount`, of those that have any.
template <typename Amount>
std::vector<std::pair<std::string, profile::HeapTotals>> by_short_stack(const profile::Profile& profile,
                                                                        std::size_t most, const Amount& amount) {
  std::map<std::string, profile::HeapTotals> totals_of;
  for (const analysis::HeapSite& site : analysis::heap_by_stack(profile, HeapMeasure::allocated))
    if (amount(site.totals) != 0 && !site.functions.empty())
      totals_of[short_stack(profile, site.functions)] += site.totals;
  std::vector<std::pair<std::string, profile::HeapTotals>> rows(totals_of.begin(), totals_of.end());
  std::erase_if(rows, [&](const auto& row) { return amount(row.second) <= 0; });
  std::ranges::stable_sort(rows, std::greater{}, [&](const auto& row) { return amount(row.second); });
  rows.resize(std::min(rows.size(), most));
  return rows;
}

std::vector<std::pair<std::string, profile::HeapEstimate>> classes_by_bytes(const profile::Heap& heap) {
  std::vector<std::pair<std::string, profile::HeapEstimate>> classes(heap.classes.begin(), heap.classes.end());
  std::ranges::stable_sort(classes, std::greater{}, [](const auto& entry) { return entry.second.bytes; });
  return classes;
}

void write_estimate(std::string_view name, const profile::HeapEstimate& estimate, JsonWriter& json) {
  json.field(fmt::format("{}_bytes", name), estimate.bytes);
  json.field(fmt::format("{}_bytes_error", name), std::llround(estimate.bytes_error()));
  json.field(fmt::format("{}_blocks", name), std::llround(estimate.blocks));
  json.field(fmt::format("{}_blocks_error", name), std::llround(estimate.blocks_error()));
}

void write_totals(const profile::HeapTotals& totals, bool is_managed, JsonWriter& json) {
  json.field("samples", totals.samples);
  if (is_managed) return write_estimate("allocated", totals[HeapMeasure::managed], json);
  json.field("reserved_bytes", totals.reserved_bytes);
  for (const HeapMeasure measure : profile::kNativeMeasures) write_estimate(name_of(measure), totals[measure], json);
  json.field("growth_bytes_per_second", std::llround(totals.growth.rate));
  json.field("growth_bytes_per_second_error", std::llround(totals.growth.error()));
  json.field("unfollowed_bytes", totals.unfollowed.bytes);
  if (totals.unfollowed.bytes == 0) return;
  json.field("followed_seconds_least", to_seconds(totals.unfollowed.shortest));
  json.field("followed_seconds_most", to_seconds(totals.unfollowed.longest));
}

// Of the heap that has this measure.
void write_one_heap(const profile::Profile& profile, HeapMeasure order, const ReportViews& views, JsonWriter& json) {
  const profile::Heap& heap = profile.heap;
  const bool is_managed = order == HeapMeasure::managed;
  const std::string name = is_managed ? "managed_heap" : "heap";
  const std::vector<analysis::HeapSite> sites = analysis::heap_by_function(profile, order);
  json.key(name + "_total").object([&] {
    profile::HeapTotals totals;
    for (const analysis::HeapSite& site : sites) totals += site.totals;
    json.field("watched_share", is_managed ? heap.coverage.managed : heap.coverage.allocations);
    if (!is_managed) {
      json.field("frees_watched_share", heap.coverage.frees);
      json.field("growth_scale", heap.coverage.growth_scale);
      json.field("unexplained_growth_bytes_per_second", std::llround(heap.coverage.unexplained_growth));
      json.field("lacks_older_blocks", heap.coverage.has_older_blocks);
      json.field("interval_bytes", profile.account.capture.heap_interval);
      json.field("peak_time", seconds_into(profile, heap.peak_time));
    }
    write_totals(totals, is_managed, json);
  });
  json.key(name).objects(sites, [&](const analysis::HeapSite& site) {
    json.field("function", profile.functions[site.functions.front()].name);
    json.field("library", profile.functions[site.functions.front()].library);
    write_totals(site.totals, is_managed, json);
  });
  if (!views.by.contains("stack")) return;
  json.key(name + "_stacks").objects(analysis::heap_by_stack(profile, order), [&](const analysis::HeapSite& site) {
    json.key("stack").values(site.functions, [&](auto id) { return std::string_view(profile.functions[id].name); });
    write_totals(site.totals, is_managed, json);
  });
}

void write_growth(const profile::Profile& profile, std::size_t top, const TextWriter& out) {
  if (profile.heap.totals.growth.rate > 0)
    out.table("Heap that grows steadily", growing_stacks(profile, top));
  else if (profile.heap.measure == HeapMeasure::growth && profile.heap.coverage.unexplained_growth == 0)
    out.topic("growth",
              fmt::format("no stack's live bytes rise steadily. A slow leak needs {}, or a lower --heap-interval.",
                          profile.account.files ? "a longer --every, since each recording is judged by itself"
                                                : "a longer capture"));
  if (profile.heap.totals.unfollowed.bytes != 0)
    out.table("Heap not freed while it was followed: the largest", unfollowed_stacks(profile, top));
}

void write_managed(const profile::Profile& profile, std::size_t top, const TextWriter& out) {
  write_heap_table(profile, analysis::heap_by_function(profile, HeapMeasure::managed), HeapMeasure::managed, "function",
                   top, 1, out);
  if (!profile.heap.classes.empty())
    out.table(title_of(profile, HeapMeasure::managed, "class"), largest_classes(profile, top));
}

}  // namespace

Table largest_stacks(const profile::Profile& profile, profile::HeapMeasure measure) {
  constexpr std::size_t kRows = 5;
  const auto bytes_of = [&](const profile::HeapTotals& totals) { return totals[measure].bytes; };
  Table table({"share", "bytes", "allocated by"}, 2);
  for (const auto& [stack, totals] : by_short_stack(profile, kRows, bytes_of))
    table.add({profile::percent_text(bytes_of(totals), bytes_of(profile.heap.totals)),
               profile::bytes_text(static_cast<double>(bytes_of(totals))), stack});
  return table;
}

Table growing_stacks(const profile::Profile& profile, std::size_t rows) {
  Table table({"a minute", "error", "allocated by"}, 2);
  for (const auto& [stack, totals] : by_short_stack(profile, rows, [](const auto& each) { return each.growth.rate; }))
    table.add({rate_text(totals.growth), profile::error_text(totals.growth.error(), totals.growth.rate), stack});
  return table;
}

Table unfollowed_stacks(const profile::Profile& profile, std::size_t rows) {
  Table table({"bytes", "followed for", "allocated by"}, 2);
  for (const auto& [stack, totals] :
       by_short_stack(profile, rows, [](const auto& each) { return each.unfollowed.bytes; }))
    table.add({profile::bytes_text(static_cast<double>(totals.unfollowed.bytes)),
               profile::followed_text(totals.unfollowed), stack});
  return table;
}

Table largest_classes(const profile::Profile& profile, std::size_t rows) {
  Table table({"share", "bytes", "error", "objects", "class"}, 4);
  const auto classes = classes_by_bytes(profile.heap);
  for (const auto& [name, estimate] : table.limit(classes, rows)) {
    const auto bytes = static_cast<double>(estimate.bytes);
    table.add({profile::percent_text(estimate.bytes, profile.heap.totals[HeapMeasure::managed].bytes),
               profile::bytes_text(bytes), profile::error_text(estimate.bytes_error(), bytes), blocks_text(estimate),
               name});
  }
  return table;
}

void write_heap_overview(const profile::Profile& profile, std::size_t top, const TextWriter& out) {
  constexpr std::size_t kStacks = 3, kFrames = 8;
  const HeapMeasure measure = profile.heap.measure;
  write_growth(profile, top, out);
  if (measure == HeapMeasure::managed) write_managed(profile, top, out);
  if (profile.heap.totals[HeapMeasure::live].bytes != 0)
    out.table("Heap live at the end: the largest", largest_stacks(profile, HeapMeasure::live));
  for (const HeapMeasure each : chosen_first(profile.heap))
    if (each != HeapMeasure::growth && each != HeapMeasure::managed)
      write_heap_table(profile, analysis::heap_by_function(profile, each), each, "function", top, 1, out);
  if (measure != HeapMeasure::managed) write_managed(profile, top, out);
  write_reserved(profile, top, out);
  if (profile.unit() != profile::Unit::bytes) return;
  std::vector<analysis::HeapSite> stacks = analysis::heap_by_stack(profile, measure);
  stacks.resize(std::min(stacks.size(), kStacks));
  write_heap_table(profile, stacks, measure, "stack: the largest", top, kFrames, out);
}

void write_heap_stacks(const profile::Profile& profile, std::size_t top, const TextWriter& out) {
  for (const HeapMeasure measure : chosen_first(profile.heap))
    write_heap_table(profile, analysis::heap_by_stack(profile, measure), measure, "stack", top, SIZE_MAX, out);
}

void write_heap(const profile::Profile& profile, const ReportViews& views, JsonWriter& json) {
  const profile::Heap& heap = profile.heap;
  if (!heap.recorded) return;
  write_one_heap(profile, native_order(heap), views, json);
  if (!heap.has_managed()) return;
  write_one_heap(profile, HeapMeasure::managed, views, json);
  json.key("managed_heap_classes").objects(classes_by_bytes(heap), [&](const auto& entry) {
    json.field("class", entry.first);
    write_estimate("allocated", entry.second, json);
  });
}

}  // namespace skewless::report
