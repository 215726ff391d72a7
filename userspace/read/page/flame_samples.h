// The samples of the flame graph page, packed as web/profile.ts reads them. A side is a profile: there is one, or
// two to compare.
#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "core/base/sink.h"
#include "read/analysis/call_tree.h"
#include "read/page/time_slices.h"

namespace skewless::page {

class FlameSamples {
 public:
  struct Thread {
    std::string name;
    Pid tid = 0;  // 0: all threads of that name
    bool operator<(const Thread& other) const { return std::tie(name, tid) < std::tie(other.name, other.tid); }
  };

  // `functions` has, for each of the profile's, its index among the page's.
  struct Side {
    const profile::Profile& profile;
    const std::vector<profile::FunctionId>& functions;
  };

  // A single side is sliced in time, and needs its timeline. If it is the heap, it has rows for every measure.
  explicit FlameSamples(const std::vector<Side>& sides);

  const std::vector<Thread>& threads() const { return threads_; }
  const TimeSlices& slices() const { return slices_; }
  const std::vector<std::uint32_t>& row_of_tally() const { return row_of_tally_; }
  void write(const Sink& sink) const;

 private:
  // The samples that one thread of one side has with one stack.
  struct Row {
    std::uint32_t call = 0;
    std::uint32_t thread = 0;
    std::uint32_t side = 0;
    bool waiting = false;
    std::uint8_t measure = 0;  // below kHeapRowKinds
    auto key() const { return std::tie(call, thread, side, waiting, measure); }
  };

  // Renumbers the calls, also in the rows, so that each is followed by all that it leads to.
  void put_in_preorder(std::vector<analysis::Call> calls, std::vector<Row>& rows);

  // For each call. The first is the root.
  std::vector<std::uint32_t> caller_distances_;
  std::vector<profile::FunctionId> functions_;
  std::vector<Thread> threads_;
  std::vector<Row> rows_;
  std::vector<std::uint32_t> row_of_tally_;
  TimeSlices slices_;
};

}  // namespace skewless::page
