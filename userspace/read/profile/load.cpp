#include "read/profile/load.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "abi/heap.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/recording/reader.h"
#include "read/profile/accountant.h"
#include "read/profile/heap_loader.h"
#include "read/profile/large_vector.h"
#include "read/profile/marker_pairs.h"
#include "read/profile/stacks.h"
#include "read/profile/stretch_loader.h"
#include "read/profile/tally_index.h"
#include "read/profile/tasks.h"
#include "read/profile/wait_loader.h"
#include "skewless/stats.h"

namespace skewless::profile {
namespace {

std::uint32_t short_nanos(Nanos time) { return static_cast<std::uint32_t>(std::clamp<Nanos>(time, 0, kSecond)); }

Event choose_event(const Catalog& catalog, const LoadOptions& options, const std::string& name) {
  std::string wanted = printable(options.event);
  if (wanted.empty() && options.heap_measure) wanted = recording::kHeapEvent;
  const auto found = wanted.empty() ? catalog.events.begin() : std::ranges::find(catalog.events, wanted, &Event::name);
  if (found != catalog.events.end()) return *found;
  std::vector<std::string> names(catalog.events.size());
  std::ranges::transform(catalog.events, names.begin(), &Event::name);
  fail_usage("{} has no event '{}', only {}. Record it with {}.", name, wanted, fmt::join(names, ", "),
             wanted == recording::kHeapEvent ? "--heap" : "-e");
}

// The second pass.
class Loader {
 public:
  Loader(const Catalog& catalog, const LoadOptions& options, const Event& event, Profile& profile, int fd,
         const std::string& name)
      : options_(options),
        event_(event),
        profile_(profile),
        accountant_(catalog, event, profile.account),
        stacks_(catalog, profile, options.filters),
        tasks_(add_tasks(catalog, options.filters, profile)),
        waits_(catalog, options, tasks_, stacks_, profile),
        heap_(catalog, options, profile),
        marker_pairs_([this](recording::ThreadId thread, const TimedMarker& marker) { keep(thread, marker); }),
        kept_(options.filters.kept_time(catalog.capture.start)),
        allocation_time_(options.filters.allocation_time(catalog.capture.start)) {
    if (const auto heap = std::ranges::find(catalog.events, Unit::bytes, &Event::unit); heap != catalog.events.end())
      heap_event_ = heap->number;
    reserve_large(profile.tallies, catalog.likely_stack_nodes / 8);
    if (options.stretching) stretches_.emplace(*options.stretching, profile);
    profile.intervals = intervals_ = Intervals::read(fd, name, catalog, options, tasks_);
    const bool in_range = options.filters.from || options.filters.to;
    profile.heap.measure = options.heap_measure.value_or(in_range ? HeapMeasure::live : HeapMeasure::allocated);
  }

  void operator()(const recording::Segment&) {
    accountant_.begin_segment();
    stacks_.begin_segment();
  }
  void operator()(const recording::SegmentEnd& end) { accountant_.check(end); }
  void operator()(const recording::Loss& loss) { accountant_.check(loss); }
  void operator()(const recording::EventCount& count) { accountant_.check(count); }
  void operator()(const recording::HeapRelease& release) { heap_.add(release); }
  void operator()(const recording::HeapClass& named) { heap_.add(named); }
  void operator()(const recording::HeapUse& use) { heap_.add(use); }
  void operator()(const recording::HeapBlock& block) { add_block(block); }
  void operator()(const recording::Frame& frame) { stacks_.add(frame); }
  void operator()(std::span<const recording::StackNode> nodes) { stacks_.add(nodes); }
  void operator()(const recording::Wait& wait) { waits_.add(wait); }
  void operator()(const recording::TaskWait& wait) { waits_.add(wait); }
  void operator()(const auto&) {}

  void operator()(recording::Sample sample) {
    accountant_.check(sample);
    const bool is_allocation = sample.event == heap_event_;
    const bool is_inside = clip(sample, {.from = profile_.account.capture.start});
    if (is_allocation && (is_inside || profile_.account.capture.carries_heap)) {
      const StackId stack = add_block({sample.thread, sample.stack, sample.end, sample.time, sample.periods,
                                       sample.block, sample.bytes, sample.bytes});
      if (is_inside && sample.event == event_.number) samples_of_stack_.add(stack, sample.periods);
    }
    if (!is_inside) return;
    accountant_.add(sample);
    if (sample.event == 0) waits_.add(sample);
    if (sample.event != event_.number || is_allocation) return;
    const bool running = sample.state == recording::ThreadState::running;
    const StackId stack = stacks_.shown(stacks_.resolve(sample.stack, sample.time, sample.end, sample.state));
    samples_of_stack_.add(stack, running ? sample.periods : 1);
    const auto thread = tasks_.threads.find(sample.thread);
    const bool passes = thread != tasks_.threads.end() &&
                        options_.filters.states != (running ? States::waiting : States::running) &&
                        stacks_.in_focus(stack) && clip(sample, kept_);
    if (!passes) return;
    if (running || !intervals_) {
      if (in_intervals(sample.thread, sample.time)) keep(thread->second, stack, sample);
      return;
    }
    const TimeSpan wait{sample.time, sample.time + sample.periods * profile_.period()};
    for (const TimeSpan span : intervals_->kept_parts(sample.thread, 0, wait))
      if (recording::Sample part = sample; clip(part, span)) keep(thread->second, stack, part);
  }

  void operator()(const recording::Marker& marker) {
    if (!tasks_.threads.contains(marker.thread)) return;
    waits_.add(marker);
    const bool interval = marker.phase == recording::MarkerPhase::interval;
    TimedMarker timed{
        .phase = marker.phase,
        .start = marker.time - (marker.phase == recording::MarkerPhase::end ? std::max<Nanos>(marker.duration, 0) : 0),
        .end = marker.time + (interval ? std::max<Nanos>(marker.duration, 0) : 0),
        .name = printable(marker.name),
        .category = printable(marker.category),
        .text = printable(marker.text)};
    if (marker.stack != 0)
      timed.stack =
          stacks_.shown(stacks_.resolve(marker.stack, marker.time, marker.stack_end, recording::ThreadState::running));
    marker_pairs_.add(marker.thread, std::move(timed));
  }

  void operator()(const recording::ResidentMemory& memory) {
    const auto process = tasks_.processes.find(memory.process);
    // Merged processes have no one resident size.
    if (options_.timeline && kept_.holds(memory.time) && process != tasks_.processes.end() &&
        profile_.processes[process->second].merged == 1)
      profile_.timeline.add(process->second, TimedMemory{memory.time, memory.bytes});
  }

  void finish() {
    marker_pairs_.finish();
    waits_.finish();
    heap_.finish(kept_);
    if (!options_.heap_measure && heap_.is_mostly_managed()) profile_.heap.measure = HeapMeasure::managed;
    if (event_.unit == Unit::bytes) profile_.tallies = profile_.heap_tallies(profile_.heap.measure);
    for (const Tally& tally : profile_.tallies) profile_.threads[tally.thread].periods += tally.periods;
    accountant_.finish();
    count_frames();
    profile_.end = std::min(kept_.until, profile_.account.end);
    profile_.start = std::min(kept_.from, profile_.end);
    profile_.filtered = options_.filters.drops_samples();
    if (stretches_) stretches_->finish();
  }

 private:
  bool in_intervals(recording::ThreadId thread, Nanos time) const {
    return !intervals_ || intervals_->keeps(thread, time);
  }

  // Leaves the periods that begin within `span`, and tells whether there are any.
  bool clip(recording::Sample& sample, TimeSpan span) const {
    if (sample.state == recording::ThreadState::running) return span.holds(sample.time);
    const Nanos period = profile_.period();
    const auto periods_before = [&](Nanos time) -> Nanos {
      return time <= sample.time ? 0 : std::min<Nanos>((time - sample.time - 1) / period + 1, sample.periods);
    };
    const Nanos first = periods_before(span.from);
    const Nanos last = std::max(first, periods_before(span.until));
    sample.time += first * period;
    sample.periods = static_cast<std::uint32_t>(last - first);
    return sample.periods > 0;
  }

  StackId add_block(const recording::HeapBlock& block) {
    const StackId stack = stacks_.shown(stacks_.outside_allocator(
        stacks_.resolve(block.stack, block.time, block.stack_end, recording::ThreadState::running),
        (block.block & SKL_HEAP_MANAGED) != 0));
    const auto thread = tasks_.threads.find(block.thread);
    const bool passes = thread != tasks_.threads.end() && options_.filters.states != States::waiting &&
                        stacks_.in_focus(stack) && allocation_time_.holds(block.time) &&
                        in_intervals(block.thread, block.time);
    heap_.add(block, passes ? std::optional(thread->second) : std::nullopt, stack);
    return stack;
  }

  void keep(ThreadId id, StackId stack, const recording::Sample& sample) {
    const bool waiting = sample.state != recording::ThreadState::running;
    const bool is_tick = !waiting && event_.unit == Unit::time;
    const std::uint64_t periods = sample.periods * event_.per_sample;
    const TimedCost cost{sample.time, short_nanos(sample.walk_cost), short_nanos(sample.ring_cost)};
    const std::uint32_t cost_ns =
        (is_tick ? short_nanos(profile_.account.capture.interrupt_cost) : 0) + cost.walk_ns + cost.ring_ns;
    Tally& tally = tallies_.find_or_add(id, stack, waiting);
    tally.periods += periods;
    if (intervals_ && !waiting) intervals_->count_labelled(sample.thread, sample.time, id, stack, periods);
    // A wait's length is measured, and it has a sample's chance in each period.
    const double variance = static_cast<double>(periods) * (waiting ? 1 : static_cast<double>(periods));
    tally.variance += variance;
    if (stretches_) stretches_->add(id, stack, sample.time, {periods, variance}, waiting);
    tally.cost_ns += cost_ns;
    Thread& thread = profile_.threads[id];
    thread.running_periods += is_tick ? sample.periods : 0;
    thread.samples += is_tick ? 1 : 0;
    thread.cost_ns += cost_ns;
    if (!options_.timeline) return;
    profile_.timeline.add(thread.process, cost);
    profile_.timeline.add(id, TimedSample{sample.time, stack, sample.periods, cost_ns, waiting});
  }

  void keep(recording::ThreadId recorded, const TimedMarker& marker) {
    if (marker.end < kept_.from || marker.start >= kept_.until) return;
    const ThreadId thread = tasks_.threads.at(recorded);
    ++profile_.threads[thread].markers;
    MarkerTotals& totals = profile_.markers[marker.name];
    ++totals.count;
    totals.open += marker.phase == recording::MarkerPhase::begin ? 1 : 0;
    totals.begun_earlier += marker.start < kept_.from ? 1 : 0;
    if (marker.phase == recording::MarkerPhase::interval) {
      const Thread& owner = profile_.threads[thread];
      totals.durations.add(marker.end - marker.start);
      totals.note_if_slow({marker.start, marker.end - marker.start, profile_.processes[owner.process].pid, owner.tid});
    }
    if (options_.timeline) profile_.timeline.add(thread, marker);
  }

  void count_frames() {
    std::vector<MissingSymbols> locations(profile_.locations.size());
    std::move(samples_of_stack_).visit(profile_.stacks, [&](StackId id, std::uint64_t own, std::uint64_t total) {
      if (id == 0) return;
      MissingSymbols& counts = locations[profile_.stacks[id].location];
      counts.self += own;
      counts.frames += total;
    });
    std::map<LibraryId, MissingSymbols> missing;
    FrameCounts& frames = profile_.account.frames;
    for (LocationId id = 0; id < locations.size(); ++id) {
      const Location& location = profile_.locations[id];
      const std::uint64_t through = locations[id].frames;
      if (location.library == kNoLibrary || through == 0) continue;
      frames.total += through;
      if (location.status == recording::SymbolStatus::named) continue;
      frames.unnamed += through;
      frames.unnamed_by_reason[location.status] += through;
      MissingSymbols& file = missing[location.library];
      file = {location.library, location.status, file.self + locations[id].self, file.frames + through};
    }
    for (const auto& [library, file] : missing) profile_.missing_symbols.push_back(file);
    std::ranges::stable_sort(profile_.missing_symbols, std::greater{},
                             [](const MissingSymbols& file) { return std::pair(file.self, file.frames); });
  }

  const LoadOptions& options_;
  const Event event_;
  std::optional<std::uint32_t> heap_event_;
  Profile& profile_;
  Accountant accountant_;
  Stacks stacks_;
  TaskIds tasks_;
  WaitLoader waits_;
  HeapLoader heap_;
  MarkerPairs marker_pairs_;
  std::shared_ptr<Intervals> intervals_;
  std::optional<StretchLoader> stretches_;
  TimeSpan kept_;
  TimeSpan allocation_time_;
  TallyIndex tallies_{profile_.tallies};
  TreeSums samples_of_stack_;  // before filtering
};

}  // namespace

Fd open_recording(const std::string& path) {
  Fd file = open_regular(path);
  if (!file && errno == EINVAL) fail("cannot read {}: it is not a regular file. Name a .skl recording.", path);
  if (!file) fail("cannot read {}: {}.", path, reason(errno));
  return file;
}

Profile load(int fd, const std::string& name, const LoadOptions& options, std::vector<recording::Record> new_names) {
  SKEWLESS_STATS("export: load");
  Profile profile;
  Catalog catalog = read_catalog(fd, name, new_names);
  if (catalog.lacks_names && options.find_missing_names) {
    new_names = options.find_missing_names();
    catalog = read_catalog(fd, name, new_names);
  }
  profile.origins = {{catalog.capture.host, catalog.capture.labels}};
  if (!options.command_lines) {
    catalog.capture.target = without_arguments(catalog.capture.target);
    // A process may have written anything over its first argument too.
    for (auto& [id, process] : catalog.processes) process.command.clear();
  }
  profile.source = {.file = Fd(check(fcntl(fd, F_DUPFD_CLOEXEC, 0), "keep the recording open")),
                    .intact_bytes = catalog.intact_bytes,
                    .new_names = std::move(new_names)};
  profile.collector_costs = catalog.collector_costs;

  Loader loader(catalog, options, choose_event(catalog, options, name), profile, fd, name);
  // A recording that is still being written may have grown since the first pass. What is new then is left out.
  const recording::Visitor visitor{[&](const recording::Record& record) { std::visit(loader, record); },
                                   [&](std::span<const recording::StackNode> nodes) { loader(nodes); },
                                   [&](const recording::Sample& sample) { loader(sample); }};
  const recording::ReadResult result = recording::read(fd, name, visitor, recording::Parts::all, catalog.capture_bytes);
  if (!result.warning.empty() && (catalog.warning.empty() || result.intact_bytes < catalog.capture_bytes))
    catalog.warning = printable(result.warning);
  // No recording that is read has their ends.
  for (recording::Marker marker :
       options.is_followed ? std::vector<recording::Marker>() : crossing_markers(catalog, options)) {
    marker.phase = recording::MarkerPhase::end;
    marker.time += marker.duration;
    loader(marker);
  }
  loader.finish();
  return profile;
}

Account load_account(const std::string& path) {
  return load(open_recording(path).get(), path, {.timeline = false}).account;
}

}  // namespace skewless::profile
