#include "read/page/flame_samples.h"

#include <algorithm>
#include <map>
#include <protozero/varint.hpp>

namespace skewless::page {
namespace {

constexpr std::size_t kLongestThreadList = 100;
constexpr std::size_t kSliceCellBudget = 1'000'000;  // each adds a byte or two to the page

// Its length, then a varint for each item. Like numbers that stand together compress best.
template <typename Items, typename Number>
void write_column(const Sink& sink, const Items& items, Number number_of) {
  std::string bytes;
  protozero::write_varint(std::back_inserter(bytes), items.size());
  for (const auto& item : items) {
    protozero::write_varint(std::back_inserter(bytes), std::invoke(number_of, item));
    if (bytes.size() < 64 * kKiB) continue;
    sink(bytes);
    bytes.clear();
  }
  sink(bytes);
}

}  // namespace

FlameSamples::FlameSamples(const std::vector<Side>& sides) {
  const profile::Profile& first = sides.front().profile;
  const bool alone = sides.size() == 1;
  std::vector<analysis::Call> calls(1);
  profile::TreeIndex<analysis::Call> known_calls(calls);
  known_calls.reserve_more(first.stacks.size() + sides.back().profile.stacks.size());
  std::vector<Row> of_tallies;
  const bool with_tids = alone && first.threads.size() <= kLongestThreadList;
  const bool all_measures = alone && first.unit() == profile::Unit::bytes;
  const std::vector<profile::Tally> of_heap =
      all_measures ? first.heap_tallies(profile::HeapMeasure::allocated, true) : std::vector<profile::Tally>();
  std::map<Thread, std::uint32_t> thread_ids;
  for (std::uint32_t index = 0; index < sides.size(); ++index) {
    const Side& side = sides[index];
    const std::vector<profile::Tally>& tallies = all_measures ? of_heap : side.profile.tallies;
    const std::vector<analysis::CallId> call_of =
        analysis::add_calls(side.profile, tallies, known_calls, side.functions);
    std::vector<std::optional<std::uint32_t>> threads(side.profile.threads.size());
    for (const profile::Tally& tally : tallies) {
      std::optional<std::uint32_t>& id = threads[tally.thread];
      if (!id) {
        const profile::Thread& thread = side.profile.threads[tally.thread];
        const auto [found, is_new] =
            thread_ids.try_emplace({thread.name, with_tids ? thread.tid : 0}, profile::next_id(threads_));
        if (is_new) threads_.push_back(found->first);
        id = found->second;
      }
      for (std::size_t kind = 0; kind < (all_measures ? kHeapRowKinds : 1); ++kind)
        of_tallies.push_back({call_of[tally.stack], *id, index, tally.waiting, static_cast<std::uint8_t>(kind)});
    }
  }
  put_in_preorder(std::move(calls), of_tallies);

  std::vector<std::pair<std::uint32_t, std::uint32_t>> order;  // calls, and indexes of tallies
  order.reserve(of_tallies.size());
  for (const Row& row : of_tallies) order.emplace_back(row.call, profile::next_id(order));
  std::ranges::sort(order, [&](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : of_tallies[a.second].key() < of_tallies[b.second].key();
  });
  row_of_tally_.resize(order.size());
  for (const auto& [call, tally] : order) {
    if (rows_.empty() || rows_.back().key() != of_tallies[tally].key()) rows_.push_back(of_tallies[tally]);
    row_of_tally_[tally] = profile::next_id(rows_) - 1;
  }

  if (alone) {
    slices_ = (all_measures ? slice_heap : slice_time)(first, row_of_tally_,
                                                       (first.account.files ? 1 : 2) * rows_.size() + kSliceCellBudget);
    return;
  }
  for (const Side& side : sides)
    for (const profile::Tally& tally : side.profile.tallies)
      slices_.cells.push_back({.row = row_of_tally_[slices_.cells.size()], .periods = tally.periods});
  merge_cells(slices_.cells);
}

void FlameSamples::write(const Sink& sink) const {
  write_column(sink, caller_distances_, std::identity{});
  write_column(sink, functions_, std::identity{});
  write_column(sink, rows_, [last = 0U](const Row& row) mutable { return row.call - std::exchange(last, row.call); });
  write_column(sink, rows_, &Row::thread);
  write_column(sink, rows_, &Row::side);
  write_column(sink, rows_, &Row::waiting);
  write_column(sink, rows_, &Row::measure);
  write_column(sink, slices_.cells,
               [last = 0U](const SliceCell& cell) mutable { return cell.row - std::exchange(last, cell.row); });
  write_column(sink, slices_.cells, [last = SliceCell{}](const SliceCell& cell) mutable {
    const SliceCell before = std::exchange(last, cell);
    return cell.slice - (before.row == cell.row ? before.slice : 0);
  });
  write_column(sink, slices_.cells, &SliceCell::periods);
}

// There are millions of calls, so each vector serves twice.
void FlameSamples::put_in_preorder(std::vector<analysis::Call> calls, std::vector<Row>& rows) {
  // The calls below each, and once it has its place, the last place that is taken below it.
  std::vector<std::uint32_t> below = profile::large_vector<std::uint32_t>(calls.size());
  for (std::size_t id = calls.size() - 1; id > 0; --id) below[calls[id].caller] += below[id] + 1;
  below[0] = 0;
  const auto place_of = [&](std::size_t id) -> std::uint32_t& { return calls[id].caller; };
  caller_distances_ = profile::large_vector<std::uint32_t>(calls.size());
  for (std::size_t id = 1; id < calls.size(); ++id) {
    const std::uint32_t caller = calls[id].caller;
    const std::uint32_t place = place_of(id) = below[caller] + 1;
    below[caller] = place + std::exchange(below[id], place);
    caller_distances_[place] = place - place_of(caller);
  }
  functions_ = std::move(below);
  for (std::size_t id = 0; id < calls.size(); ++id) functions_[place_of(id)] = calls[id].function;
  for (Row& row : rows) row.call = place_of(row.call);
}

}  // namespace skewless::page
