#include "read/profile/merge.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "read/profile/account_text.h"
#include "read/profile/heap_growth.h"
#include "read/profile/merge_accounts.h"
#include "read/profile/merge_stacks.h"
#include "read/profile/merge_tasks.h"
#include "read/profile/namesakes.h"
#include "read/profile/stretch_loader.h"

namespace skewless::profile {

// Turns counts into another unit. What rounding takes from one goes to the next, so that their sum holds.
class Rescaler {
 public:
  explicit Rescaler(double factor) : factor_(factor) {}

  std::uint64_t operator()(std::uint64_t count) {
    if (factor_ == 1) return count;
    const double rounded = std::clamp(std::round(carried_ += static_cast<double>(count) * factor_), 0.0, 1e18);
    carried_ -= rounded;
    return static_cast<std::uint64_t>(rounded);
  }
  Weight operator()(Weight weight) { return {(*this)(weight.periods), weight.variance * factor_ * factor_}; }

 private:
  double factor_;
  double carried_ = 0;
};

class Merger::State {
 public:
  explicit State(const MergeOptions& options) : options_(options) {}

  FunctionId function_of(FunctionId id) { return stacks_.function(id); }

  void add(const Profile& part, const std::string& name) {
    const Nanos start = part.account.to_unix(part.start);
    sum_.start = parts_++ == 0 ? start : std::min(sum_.start, start);
    sum_.end = std::max(sum_.end, part.account.to_unix(part.end));
    sum_.filtered |= part.filtered;
    sum_.scripts_first |= part.scripts_first;
    account_.add(part.account, name);
    factor_ = part.unit() == Unit::time ? static_cast<double>(part.period()) / static_cast<double>(sum_.period()) : 1;
    stacks_.begin(part);
    tasks_.add(part);
    if (part.unit() != Unit::bytes) add_tallies(part);
    add_heap(part);
    add_waits(part);
    add_stretches(part);
    if (options_.timeline) add_timeline(part);
    add_markers(part);
    for (const MissingSymbols& missing : part.missing_symbols) {
      const LibraryId library = stacks_.library(missing.library);
      MissingSymbols& known = missing_symbols_[library];
      known = {library, missing.reason, known.self + missing.self, known.frames + missing.frames};
    }
  }

  Profile finish() {
    account_.finish();
    finish_heap();
    place_namesakes(sum_.functions, sum_.files);
    for (const auto& [library, missing] : missing_symbols_) sum_.missing_symbols.push_back(missing);
    std::ranges::stable_sort(sum_.missing_symbols, std::greater{},
                             [](const MissingSymbols& file) { return std::pair(file.self, file.frames); });
    for (Task& task : sum_.waits.tasks) std::ranges::stable_sort(task.waits, {}, &TimedWait::start);
    if (tasks_.ran_out_of_room())
      sum_.account.notices.emplace_back(
          "there are so many processes or threads that the later ones are merged by name. To tell them apart, give "
          "--from and --to, or --pid.");
    if (const std::uint64_t rare = stacks_.rare_periods(); rare > 0)
      sum_.account.notices.push_back(
          fmt::format("{} of the samples are in branches too rare to keep apart, and end in [rare calls]. A shorter "
                      "range, or --focus, has room for more.",
                      percent_text(rare, sum_.total_periods())));
    return std::move(sum_);
  }

 private:
  using HeapMeasures = std::vector<std::pair<std::uint32_t, HeapEstimate>>;  // by tally
  using ProcessKey = std::tuple<std::uint32_t, Pid, Nanos>;                  // its origin, pid and start
  // What one recording finds to grow in one process.
  struct Verdict {
    Nanos length = 0;                // of the process's time in that recording
    std::vector<HeapTally> growing;  // with the sum's threads and stacks, and only that measure
  };

  StackId stack_of(StackId stack, bool waiting) { return waiting ? stacks_.whole(stack) : stacks_.running(stack); }

  void add_tallies(const Profile& part) {
    stacks_.count_callers(factor_);
    // In a pass of its own, so that the searches below follow one another and miss the cache together.
    std::vector<StackId> stacks(part.stacks.size());
    for (const Tally& tally : part.tallies)
      if (stacks[tally.stack] == 0) stacks[tally.stack] = stack_of(tally.stack, tally.waiting);
    std::vector<std::uint32_t> indexes;
    indexes.reserve(part.tallies.size());
    for (const Tally& tally : part.tallies) {
      const auto [found, is_new] =
          tallies_.try_emplace({tasks_.thread(tally.thread), stacks[tally.stack]}, next_id(sum_.tallies));
      if (is_new)
        sum_.tallies.push_back({.thread = found->first.first, .stack = found->first.second, .waiting = tally.waiting});
      __builtin_prefetch(&sum_.tallies[indexes.emplace_back(found->second)]);
    }
    Rescaler rescaled(factor_);
    auto index = indexes.begin();
    for (const Tally& tally : part.tallies) {
      const Weight weight = rescaled(Weight{tally.periods, tally.variance});
      Tally& known = sum_.tallies[*index++];
      const ThreadId thread = known.thread;
      known.periods += weight.periods;
      known.variance += weight.variance;
      known.cost_ns += tally.cost_ns;
      sum_.threads[thread].periods += weight.periods;
      if (!tally.waiting && part.unit() == Unit::time) sum_.threads[thread].running_periods += weight.periods;
    }
  }

  HeapTally& heap_tally(ThreadId thread, StackId stack, bool is_managed) {
    std::vector<HeapTally>& tallies = sum_.heap.tallies;
    const auto [found, is_new] =
        heap_tallies_.at(is_managed ? 1 : 0).try_emplace(pair_key(thread, stack), next_id(tallies));
    return is_new ? tallies.emplace_back(HeapTally{thread, stack}) : tallies[found->second];
  }

  void add_heap_coverage(const Profile& part) {
    HeapCoverage& coverage = sum_.heap.coverage;
    const HeapCoverage& more = part.heap.coverage;
    const double seconds = to_seconds(part.end - part.start);
    heap_seconds_ += seconds;
    for (const auto share : {&HeapCoverage::allocations, &HeapCoverage::frees, &HeapCoverage::managed})
      coverage.*share += seconds > 0 ? (more.*share - coverage.*share) * seconds / heap_seconds_ : 0;
    for (const auto most : {&HeapCoverage::growth_scale, &HeapCoverage::unexplained_growth})
      coverage.*most = std::max(coverage.*most, more.*most);
    coverage.has_older_blocks |= more.has_older_blocks;
  }

  // Of the peak, only the recording that has the highest counts.
  void add_heap(const Profile& part) {
    if (!part.heap.recorded) return;
    Heap& heap = sum_.heap;
    heap.recorded = true;
    if (heap.measure != HeapMeasure::managed) heap.measure = part.heap.measure;
    add_heap_coverage(part);
    for (const auto& [name, estimate] : part.heap.classes) heap.classes[name] += estimate;
    std::vector<std::uint32_t> ids;
    HeapMeasures at_peak;
    std::map<ProcessKey, Verdict> verdicts;
    const std::uint32_t origin = part.processes.empty() ? 0 : sum_.processes[tasks_.process(0)].origin;
    const auto process_key = [&](const Process& process) { return std::tuple(origin, process.pid, process.start); };
    for (const Process& process : part.processes)
      verdicts[process_key(process)].length =
          (process.end != 0 ? std::min(process.end, part.end) : part.end) - std::max(process.start, part.start);
    for (const HeapTally& tally : part.heap.tallies) {
      HeapTally& known = heap_tally(tasks_.thread(tally.thread), stacks_.whole(tally.stack), tally.is_managed());
      ids.push_back(static_cast<std::uint32_t>(&known - heap.tallies.data()));
      HeapTotals additive = tally.totals;
      at_peak.emplace_back(ids.back(), std::exchange(additive[HeapMeasure::peak], {}));
      HeapTotals grown{.growth = std::exchange(additive.growth, {})};
      grown[HeapMeasure::growth] = std::exchange(additive[HeapMeasure::growth], {});
      known.totals += additive;
      if (tally.grows_until == 0) continue;
      const Account& account = part.account;
      // Its moment is just before the seam, at which its blocks end and go on as the next recording's.
      HeapTally growing{.thread = known.thread,
                        .stack = known.stack,
                        .totals = grown,
                        .grows_until = account.to_unix(std::min(tally.grows_until, account.end - kMicrosecond)),
                        .judged = {account.to_unix(tally.judged.from), account.to_unix(tally.judged.until)}};
      verdicts[process_key(part.processes[part.threads[tally.thread].process])].growing.push_back(growing);
    }
    for (auto& [process, verdict] : verdicts) add_verdict(process, std::move(verdict));
    if (const std::uint64_t peak = part.heap.totals[HeapMeasure::peak].bytes;
        peak > peak_bytes_ || heap.peak_time == 0) {
      peak_bytes_ = peak;
      at_peak_ = std::move(at_peak);
      heap.peak_time = part.account.to_unix(part.heap.peak_time);
    }
    for (ThreadId thread = 0; options_.timeline && thread < part.threads.size(); ++thread)
      part.timeline.blocks(thread, [&](TimedBlock block) {
        // One that a later recording tells of again ends here, as if freed, and goes on there as an older one.
        if (block.goes_on && !std::exchange(block.freed, true)) block.until = part.account.end;
        block.tally = ids[block.tally];
        block.time = part.account.to_unix(block.time);
        if (block.until != std::numeric_limits<Nanos>::max()) block.until = part.account.to_unix(block.until);
        sum_.timeline.add(tasks_.thread(thread), block);
      });
  }

  // The last one stands, but a recording that was cut short, as the last of a series is, has too little time to deny
  // what a whole one found.
  void add_verdict(const ProcessKey& process, Verdict verdict) {
    const auto known = verdicts_.find(process);
    if (known != verdicts_.end() && !known->second.growing.empty() && verdict.length < known->second.length / 10 * 9)
      return;
    if (known != verdicts_.end() || !verdict.growing.empty()) verdicts_[process] = std::move(verdict);
  }

  void finish_growth() {
    bool has_ceased = false;
    std::vector<HeapTally> growing;
    for (const auto& [process, verdict] : verdicts_) {
      has_ceased |= verdict.growing.empty();
      growing.insert(growing.end(), verdict.growing.begin(), verdict.growing.end());
    }
    average_successors(growing);
    for (const HeapTally& tally : growing) {
      HeapTally& known = heap_tally(tally.thread, tally.stack, false);
      known.totals += tally.totals;
      known.grows_until = tally.grows_until;
    }
    if (has_ceased && sum_.heap.measure == HeapMeasure::growth)
      sum_.account.notices.emplace_back(
          "a process's heap grows in an earlier recording, but not in its last. To see that growth, name the earlier "
          "one.");
  }

  void finish_heap() {
    Heap& heap = sum_.heap;
    finish_growth();
    for (const auto& [tally, estimate] : at_peak_) heap.tallies[tally].totals[HeapMeasure::peak] += estimate;
    for (const HeapTally& tally : heap.tallies) heap.totals += tally.totals;
    if (sum_.unit() != Unit::bytes) return;
    sum_.tallies = sum_.heap_tallies(heap.measure);
    for (const Tally& tally : sum_.tallies) sum_.threads[tally.thread].periods += tally.periods;
  }

  void add_waits(const Profile& part) {
    Waits& waits = sum_.waits;
    waits.has_wakers |= part.waits.has_wakers;
    waits.threads_chosen = part.waits.threads_chosen;
    std::vector<std::uint32_t> ids;
    for (WaitTally tally : part.waits.tallies) {
      for (TaskId* task : {&tally.task, &tally.waker}) *task = tasks_.task(*task);
      for (StackId* stack : {&tally.walked, &tally.stack, &tally.waker_walked, &tally.waker_stack})
        *stack = stacks_.whole(*stack);
      const auto [found, is_new] = wait_tallies_.try_emplace(tally.key(), next_id(waits.tallies));
      ids.push_back(found->second);
      if (is_new) {
        waits.tallies.push_back(std::move(tally));
        continue;
      }
      WaitTally& known = waits.tallies[found->second];
      for (const auto sum :
           {&WaitTally::count, &WaitTally::blocked_ns, &WaitTally::runnable_ns, &WaitTally::unfiltered_blocked_ns})
        known.*sum += tally.*sum;
      for (const auto most : {&WaitTally::longest, &WaitTally::longest_runnable})
        known.*most = std::max(known.*most, tally.*most);
    }
    for (TaskId task = 0; task < part.waits.tasks.size() && !options_.coarse_timeline; ++task)
      for (TimedWait wait : part.waits.tasks[task].waits) {
        for (Nanos* time : {&wait.start, &wait.woken, &wait.end}) *time = part.account.to_unix(*time);
        wait.tally = ids[wait.tally];
        waits.tasks[tasks_.task(task)].waits.push_back(wait);
      }
  }

  void add_markers(const Profile& part) {
    for (const auto& [name, totals] : part.markers) {
      MarkerTotals& known = sum_.markers[name];
      const std::uint64_t counted = std::min(known.open, totals.begun_earlier);
      known.count += totals.count - counted;
      known.open += totals.open - counted;
      known.durations += totals.durations;
      for (const SlowMarker& slow : totals.slowest)
        known.note_if_slow({part.account.to_unix(slow.start), slow.duration, slow.pid, slow.tid});
    }
  }

  void add_stretches(const Profile& part) {
    if (part.stretches.by_start_unix.empty()) return;
    sum_.stretches.stretching = part.stretches.stretching;
    cover(sum_.stretches, part);
    Rescaler rescaled(factor_);
    for (const auto& [start, stretch] : part.stretches.by_start_unix) {
      Stretch& known = sum_.stretches.by_start_unix[start];
      known.whole += rescaled(stretch.whole);
      for (const auto& [process, periods] : stretch.running)
        known.running[tasks_.process(process)] += rescaled(periods);
      for (const auto& [function, weights] : stretch.functions) {
        FunctionWeights& sum = known.functions[stacks_.function(function)];
        sum.self += rescaled(weights.self);
        if (weights.total.periods > 0) sum.total += rescaled(weights.total);
      }
    }
  }

  void add_timeline(const Profile& part) {
    const Account& account = part.account;
    Rescaler rescaled(factor_ * static_cast<double>(account.event.per_sample) /
                      static_cast<double>(sum_.account.event.per_sample));
    for (ThreadId id = 0; id < part.threads.size(); ++id) {
      const ThreadId thread = tasks_.thread(id);
      Nanos stretch = 0;
      IdMap<std::uint64_t, std::uint32_t> in_stretch;  // periods by stack
      const auto end_stretch = [&] {
        for (const auto& [stack, periods] : in_stretch)
          sum_.timeline.add(thread, TimedSample{stretch, static_cast<StackId>(stack), periods});
        in_stretch.clear();
      };
      part.timeline.weighted_samples(id, [&](TimedSample sample) {
        sample.time = account.to_unix(sample.time);
        sample.stack = stack_of(sample.stack, sample.waiting);
        sample.periods = static_cast<std::uint32_t>(rescaled(sample.periods));
        if (sample.periods == 0) return;
        if (sample.waiting || !options_.coarse_timeline) return sum_.timeline.add(thread, sample);
        if (const Nanos start = options_.coarse_timeline->start_of(sample.time); start != stretch) {
          end_stretch();
          stretch = start;
        }
        in_stretch[sample.stack] += sample.periods;
      });
      end_stretch();
    }
    if (!options_.coarse_timeline) add_single_events(part);
  }

  void add_single_events(const Profile& part) {
    const auto on_unix_time = [&](auto event) {
      event.time = part.account.to_unix(event.time);
      return event;
    };
    for (const recording::CollectorCost& cost : part.collector_costs)
      sum_.collector_costs.push_back(on_unix_time(cost));
    for (ThreadId id = 0; id < part.threads.size(); ++id)
      part.timeline.markers(id, [&](TimedMarker marker) {
        for (Nanos* time : {&marker.start, &marker.end}) *time = part.account.to_unix(*time);
        marker.stack = stacks_.whole(marker.stack);
        sum_.timeline.add(tasks_.thread(id), marker);
      });
    for (ProcessId id = 0; id < part.processes.size(); ++id) {
      const ProcessId process = tasks_.process(id);
      part.timeline.costs(id, [&](const TimedCost& cost) { sum_.timeline.add(process, on_unix_time(cost)); });
      // Merged processes have no one resident size.
      if (sum_.processes[process].merged == 1 && !options_.merge_by_name)
        part.timeline.memory(id, [&](const TimedMemory& memory) { sum_.timeline.add(process, on_unix_time(memory)); });
    }
  }

  const MergeOptions options_;
  Profile sum_;
  AccountMerger account_{options_.frequency, sum_.account};
  StackMerger stacks_{options_, sum_};
  TaskMerger tasks_{options_, sum_};
  std::size_t parts_ = 0;
  double factor_ = 1;  // periods of the sum in one of the present part

  // By thread and stack.
  PairMap<std::uint32_t> tallies_;
  std::array<IdMap<std::uint64_t, std::uint32_t>, 2> heap_tallies_;  // native and managed
  std::map<WaitTally::Key, std::uint32_t> wait_tallies_;
  std::map<LibraryId, MissingSymbols> missing_symbols_;
  std::map<ProcessKey, Verdict> verdicts_;  // of those that have grown at some time
  HeapMeasures at_peak_;
  std::uint64_t peak_bytes_ = 0;
  double heap_seconds_ = 0;
};

Merger::Merger(const MergeOptions& options) : state_(std::make_unique<State>(options)) {}

Merger::~Merger() = default;

void Merger::add(const Profile& part, const std::string& name) { state_->add(part, name); }

std::vector<FunctionId> Merger::functions_of(const Profile& part) {
  std::vector<FunctionId> ids(part.functions.size());
  for (FunctionId id = 0; id < ids.size(); ++id) ids[id] = state_->function_of(id);
  return ids;
}

Profile Merger::finish() { return state_->finish(); }

}  // namespace skewless::profile
