#include "read/page/flame_samples.h"

#include <algorithm>
#include <protozero/varint.hpp>

#include "read/analysis/call_tree.h"

namespace skewless::page {
namespace {

constexpr std::size_t kLongestThreadList = 100;
constexpr std::size_t kSliceCellBudget = 1'000'000;  // each adds a byte or two to the page

// Its length, then a varint for each item. Like numbers that stand together compress best.
template <typename Items, typename Number>
void write_column(const Sink& sink, const Items& items, Number number_of) {
  std::string bytes;
  protozero::write_varint(std::back_inserter(bytes), items.size());
  for (const auto& item : items) protozero::write_varint(std::back_inserter(bytes), std::invoke(number_of, item));
  sink(bytes);
}

}  // namespace

FlameSamples::FlameSamples(const std::vector<Side>& sides) {
  const profile::Profile& first = sides.front().profile;
  const bool alone = sides.size() == 1;
  PathTree known_calls;
  std::vector<Row> of_tallies;
  const bool with_tids = alone && first.threads.size() <= kLongestThreadList;
  const bool all_measures = alone && first.unit() == profile::Unit::bytes;
  if (all_measures) {
    for (const Row& row :
         add_side(sides.front(), first.heap_tallies(profile::HeapMeasure::allocated, true), 0, with_tids, known_calls))
      for (const profile::HeapMeasure measure : profile::kNativeMeasures)
        of_tallies.emplace_back(row).measure = measure;
  } else {
    for (std::uint32_t index = 0; index < sides.size(); ++index)
      std::ranges::copy(add_side(sides[index], sides[index].profile.tallies, index, with_tids, known_calls),
                        std::back_inserter(of_tallies));
  }
  const std::vector<std::uint32_t> renumbered = put_calls_in_preorder();
  for (Row& row : of_tallies) row.call = renumbered[row.call];

  rows_ = of_tallies;
  std::ranges::sort(rows_, {}, &Row::key);
  const auto same = [](const Row& a, const Row& b) { return a.key() == b.key(); };
  rows_.erase(std::unique(rows_.begin(), rows_.end(), same), rows_.end());
  std::vector<std::uint32_t> row_of_tally;
  row_of_tally.reserve(of_tallies.size());
  for (const Row& row : of_tallies)
    row_of_tally.push_back(
        static_cast<std::uint32_t>(std::ranges::lower_bound(rows_, row.key(), {}, &Row::key) - rows_.begin()));

  if (alone) {
    slices_ = (all_measures ? slice_heap : slice_time)(first, row_of_tally, 2 * rows_.size() + kSliceCellBudget);
    return;
  }
  for (const Side& side : sides)
    for (const profile::Tally& tally : side.profile.tallies)
      slices_.cells.push_back({.row = row_of_tally[slices_.cells.size()], .periods = tally.periods});
  merge_cells(slices_.cells);
}

void FlameSamples::write(const Sink& sink) const {
  write_column(sink, calls_, [id = 0U](const Call& call) mutable { return id++ - call.caller; });
  write_column(sink, calls_, &Call::function);
  write_column(sink, rows_, [last = 0U](const Row& row) mutable { return row.call - std::exchange(last, row.call); });
  write_column(sink, rows_, &Row::thread);
  write_column(sink, rows_, &Row::side);
  write_column(sink, rows_, &Row::waiting);
  write_column(sink, rows_, [](const Row& row) { return static_cast<unsigned>(row.measure); });
  write_column(sink, slices_.cells,
               [last = 0U](const SliceCell& cell) mutable { return cell.row - std::exchange(last, cell.row); });
  write_column(sink, slices_.cells, [last = SliceCell{}](const SliceCell& cell) mutable {
    const SliceCell before = std::exchange(last, cell);
    return cell.slice - (before.row == cell.row ? before.slice : 0);
  });
  write_column(sink, slices_.cells, &SliceCell::periods);
}

std::vector<FlameSamples::Row> FlameSamples::add_side(const Side& side, const std::vector<profile::Tally>& tallies,
                                                      std::uint32_t index, bool with_tids, PathTree& known_calls) {
  const analysis::CallTree tree(side.profile, tallies);
  std::vector<std::uint32_t> ours(tree.calls().size());
  for (analysis::CallId id = 1; id < ours.size(); ++id) {
    const Call call{ours[tree.calls()[id].caller], side.functions[tree.calls()[id].function]};
    const PathTree::Child child = known_calls.child(call.caller, call.function);
    if (child.is_new) calls_.push_back(call);
    ours[id] = child.node;
  }
  std::vector<Row> rows;
  for (const profile::Tally& tally : tallies) {
    const profile::Thread& thread = side.profile.threads[tally.thread];
    rows.push_back(
        {ours[tree.call_of(tally.stack)], thread_id({thread.name, with_tids ? thread.tid : 0}), index, tally.waiting});
  }
  return rows;
}

std::uint32_t FlameSamples::thread_id(const Thread& thread) {
  const auto [found, is_new] = thread_ids_.try_emplace(thread, profile::next_id(threads_));
  if (is_new) threads_.push_back(thread);
  return found->second;
}

std::vector<std::uint32_t> FlameSamples::put_calls_in_preorder() {
  std::vector<std::uint32_t> sizes(calls_.size(), 1);
  for (std::size_t id = calls_.size() - 1; id > 0; --id) sizes[calls_[id].caller] += sizes[id];
  std::vector<std::uint32_t> places(calls_.size());
  std::vector<std::uint32_t> placed_below(calls_.size());
  std::vector<Call> ordered(calls_.size());
  for (std::size_t id = 1; id < calls_.size(); ++id) {
    const auto [caller, function] = calls_[id];
    places[id] = places[caller] + 1 + placed_below[caller];
    placed_below[caller] += sizes[id];
    ordered[places[id]] = {places[caller], function};
  }
  calls_ = std::move(ordered);
  return places;
}

}  // namespace skewless::page
