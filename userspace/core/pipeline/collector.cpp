#include "core/pipeline/collector.h"

#include <skewless/stats.h>

#include <algorithm>

namespace skewless::pipeline {
namespace {

constexpr Nanos kDrainInterval = 100 * kMillisecond;
constexpr Nanos kBusyDrainInterval = 5 * kMillisecond;
// With a drain interval on top, a capture that is killed still loses less than a second.
constexpr Nanos kFlushInterval = 700 * kMillisecond;
// How long after its end a thread or mapping may still be needed for a sample or a marker.
constexpr Nanos kHistory = kSecond;
constexpr Nanos kLongestWaitToCut = 2 * kSecond;
// Reading a process's mappings holds up its own changes to them.
constexpr Nanos kMappingCheckInterval = 30 * kSecond;

}  // namespace

recording::Capture Collector::describe(Nanos start) const {
  recording::Capture description = pipeline_.description;
  description.start = start;
  description.start_unix = read_clock(CLOCK_REALTIME) - (now() - start);
  return description;
}

void Collector::start(Destination& destination) {
  const Nanos time = now();
  drained_until_ = periodic_work_done_ = flushed_ = mappings_checked_ = time;
  totals_at_start_ = recorder_.totals();
  taken_at_start_ = source_->taken();
  begin_segment(destination, time);
  for (Hooks* hooks : pipeline_.hooks()) hooks->start(time);
  // Loading and attaching are part of starting, not of sampling.
  cpu_noted_ = read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

void Collector::drain() {
  SKEWLESS_STATS("drain");
  const Nanos since = std::exchange(drained_until_, source_->drain(drained_until_));
  for (Hooks* hooks : pipeline_.hooks()) hooks->drained(since, drained_until_);
  // A sample that waits for its table has been taken, but not yet recorded.
  const std::uint64_t activity = source_->taken() + recorder_.totals().recorded;
  if (std::exchange(activity_, activity) != activity) last_sample_ = drained_until_;
}

void Collector::run_once(int fd, Nanos deadline) {
  const bool is_busy = std::ranges::any_of(pipeline_.hooks(), &Hooks::is_busy);
  const Nanos next_work = is_busy ? drained_until_ + kBusyDrainInterval : periodic_work_done_ + kDrainInterval;
  for (const Hooks* hooks : pipeline_.hooks()) deadline = std::min(deadline, hooks->next_turn());
  source_->sleep(fd, std::min(deadline, next_work));
  drain();
  if (drained_until_ - periodic_work_done_ >= kDrainInterval) run_periodic_work();
}

Nanos Collector::settled_until() const {
  return std::max(recorder_.segment_start(), pipeline_.waiting.oldest().value_or(drained_until_));
}

void Collector::run_periodic_work() {
  periodic_work_done_ = drained_until_;
  read_counters();
  for (Hooks* hooks : pipeline_.hooks()) hooks->adjust(drained_until_);
  recorder_.poll_jit_files(drained_until_);
  if (drained_until_ - flushed_ >= kFlushInterval) flush();
  if (!recorder_.wants_segment_ended(drained_until_) && !destination_->wants_segment_ended(drained_until_)) return;
  const Nanos time = settled_until();
  const Nanos begun = now();
  end_segment(time);
  begin_segment(*destination_, time);
  cost_.expiry += now() - begun;
}

void Collector::read_counters() {
  const Nanos begun = now();
  pipeline_.record_resident_memory(begun);
  cost_.counters += now() - begun;
}

void Collector::flush() {
  const Nanos begun = now();
  pipeline_.processes.look_for_vanished(begun);
  if (begun - mappings_checked_ >= kMappingCheckInterval) {
    pipeline_.processes.look_for_unmapped(begun);
    mappings_checked_ = begun;
  }
  pipeline_.forget_before(settled_until() - kHistory);
  cost_.expiry += now() - begun;
  note_cost(drained_until_);
  recorder_.flush();
  flushed_ = drained_until_;
}

void Collector::note_cost(Nanos time) {
  const Nanos cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID);
  cost_.time = time;
  cost_.cpu = cpu - std::exchange(cpu_noted_, cpu);
  peak_bytes_ = std::max(peak_bytes_, process::read_resident(getpid()).value_or(process::Resident{}).private_bytes);
  cost_.memory_bytes = peak_bytes_ + source_->memory_bytes();
  recorder_.add(std::exchange(cost_, {}));
}

void Collector::begin_segment(Destination& destination, Nanos time) {
  destination_ = &destination;
  recorder_.begin_segment(destination, time);
  for (Hooks* hooks : pipeline_.hooks()) hooks->begin_segment(time);
}

void Collector::end_segment(Nanos time) {
  recorder_.poll_jit_files(now());
  for (Hooks* hooks : pipeline_.hooks()) hooks->end_segment(time, drained_until_);
  note_cost(time);
  const std::uint64_t settled = source_->settled();
  recorder_.add(recording::SegmentEnd{time, settled - std::exchange(settled_in_segments_, settled)});
  recorder_.end_segment(time);
}

Nanos Collector::cut() {
  drain();
  // A sample that still waits goes into the next interval, as if it had been taken at its start. So the cut waits too.
  const Nanos latest = drained_until_ + kLongestWaitToCut;
  while (drained_until_ - settled_until() > kBusyDrainInterval && drained_until_ < latest) {
    source_->sleep(-1, now() + kBusyDrainInterval);
    drain();
  }
  segment_end_ = drained_until_;
  for (Hooks* hooks : pipeline_.hooks()) hooks->end_recording();
  end_segment(segment_end_);
  return segment_end_;
}

recording::End Collector::stop() {
  if (pipeline_.description.off_cpu) drain();
  for (Hooks* hooks : pipeline_.hooks()) hooks->stop(drained_until_);
  source_->stop_listening();
  segment_end_ = now();
  for (Hooks* hooks : pipeline_.hooks()) hooks->stopped();
  drain();
  read_counters();
  for (Hooks* hooks : pipeline_.hooks()) hooks->settle(segment_end_);
  while (pipeline_.waiting.oldest() || source_->has_unread_samples()) {
    source_->sleep(-1, now() + kBusyDrainInterval);
    drain();
  }
  return {segment_end_, static_cast<std::int64_t>(source_->taken() - taken_at_start_)};
}

void Collector::finish() {
  for (Hooks* hooks : pipeline_.hooks()) hooks->end_recording();
  recorder_.finish_jit_files();
  end_segment(segment_end_);
  recorder_.forget_all();
}

Progress Collector::progress() const {
  const Recorder::Totals &totals = recorder_.totals(), &before = totals_at_start_;
  return {{totals.recorded - before.recorded, totals.complete - before.complete, totals.lost - before.lost},
          pipeline_.processes.running_count(),
          last_sample_};
}

}  // namespace skewless::pipeline
