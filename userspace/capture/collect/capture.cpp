#include "capture/collect/capture.h"

#include <poll.h>
#include <skewless/stats.h>
#include <sys/epoll.h>

#include <algorithm>

#include "capture/collect/engine_choice.h"
#include "core/base/clock.h"

namespace skewless::collect {
namespace {

constexpr Nanos kDrainInterval = 100 * kMillisecond;
constexpr Nanos kBusyMarkersInterval = 5 * kMillisecond;
// With a drain interval on top, a capture that is killed still loses less than a second.
constexpr Nanos kFlushInterval = 700 * kMillisecond;
// How long after its end a thread or mapping may still be needed for a sample or a marker.
constexpr Nanos kHistory = kSecond;

}  // namespace

class Capture::State {
 public:
  State(Settings wanted, Target& target, markers::Collector& marker_collector, runtimes::JitSetup* jit)
      : settings(std::move(wanted)), markers(marker_collector), engine(make_engine({settings, target, markers, jit})) {}

  void drain() {
    SKEWLESS_STATS("drain");
    const std::uint64_t recorded = engine->totals().recorded;
    drained_until = engine->drain(drained_until);
    if (engine->totals().recorded != recorded) last_sample = drained_until;
  }

  void drain_markers() {
    const Nanos since = std::exchange(markers_until, now());
    const std::uint64_t lost = markers.drain([this](markers::RawMarker& event) {
      for (Address& return_address : event.stack) --return_address;
      const auto& thread = tracker.sampled_thread(event.pid, event.tid, event.marker.time);
      recorder.add_marker(std::move(event.marker), *thread, {event.stack});
    });
    ledger.note_loss(recording::LossKind::markers, since, markers_until, lost);
    for (std::string& notice : markers.take_notices()) parts.tell(std::move(notice));
  }

  Nanos settled_until() const {
    return std::max(recorder.segment_start(), engine->waiting_since().value_or(drained_until));
  }

  void read_counters() {
    const Nanos begun = now();
    tracker.record_resident_memory(begun);
    ledger.add_counter_time(now() - begun);
  }

  void flush() {
    const Nanos begun = now();
    tracker.processes().look_for_vanished(begun);
    tracker.processes().forget_before(settled_until() - kHistory);
    parts.tables.forget_unused();
    parts.files.forget_unused();
    ledger.add_expiry_time(now() - begun);
    ledger.note_cost(drained_until, engine->memory_bytes());
    recorder.flush();
    flushed = drained_until;
  }

  void end_segment(Nanos time) {
    recorder.poll_jit_files(now());
    engine->end_segment(time, drained_until);
    recorder.end_segment(time);
  }

  void begin_segment(Destination& next, Nanos time) {
    destination = &next;
    recorder.begin_segment(next, time);
    engine->begin_segment(time);
  }

  Nanos next_work() const {
    return markers.busy() ? markers_until + kBusyMarkersInterval : periodic_work_done + kDrainInterval;
  }

  void run_periodic_work() {
    if (drained_until >= next_work() || drained_until - periodic_work_done >= kDrainInterval) drain_markers();
    if (drained_until - periodic_work_done < kDrainInterval) return;
    periodic_work_done = drained_until;
    read_counters();
    engine->adjust(drained_until);
    recorder.poll_jit_files(drained_until);
    if (drained_until - flushed >= kFlushInterval) flush();
    if (!recorder.wants_segment_ended(drained_until) && !destination->wants_segment_ended(drained_until)) return;
    const Nanos time = settled_until();
    const Nanos begun = now();
    end_segment(time);
    begin_segment(*destination, time);
    ledger.add_expiry_time(now() - begun);
  }

  void sleep(int fd, Nanos deadline) const {
    std::array<pollfd, 2> fds{{{parts.wakers.get(), POLLIN}, {fd, POLLIN}}};
    const Nanos left = std::max<Nanos>(0, deadline - now());
    const timespec timeout{left / kSecond, left % kSecond};
    ppoll(fds.data(), fds.size(), &timeout, nullptr);
    std::array<epoll_event, 64> ready;
    if (fds[0].revents != 0) epoll_wait(parts.wakers.get(), ready.data(), ready.size(), 0);
  }

  const Settings settings;
  markers::Collector& markers;
  const std::unique_ptr<Engine> engine;
  Collection& parts = engine->collection();
  Recorder& recorder = parts.recorder;
  Tracker& tracker = parts.tracker;
  Ledger& ledger = parts.ledger;

  Destination* destination = nullptr;
  Engine::Totals before;  // at start()
  Nanos drained_until = 0, markers_until = 0, periodic_work_done = 0, flushed = 0, last_sample = 0, segment_end = 0;
};

Capture::Capture(const Settings& settings, Target& target, markers::Collector& markers, runtimes::JitSetup* jit)
    : state_(std::make_unique<State>(settings, target, markers, jit)) {}

Capture::~Capture() = default;

const Settings& Capture::settings() const { return state_->settings; }
const std::vector<std::string>& Capture::notices() const { return state_->parts.notices; }

std::vector<std::string> Capture::take_news() { return std::exchange(state_->parts.news, {}); }

recording::Capture Capture::describe(Nanos start) const {
  recording::Capture description = state_->parts.description;
  description.start = start;
  description.start_unix = read_clock(CLOCK_REALTIME) - (now() - start);
  return description;
}

void Capture::prepare_to_attach() { state_->engine->prepare_to_attach(); }

void Capture::start(Destination& destination) {
  State& state = *state_;
  const Nanos time = now();
  state.drained_until = state.markers_until = state.periodic_work_done = state.flushed = time;
  state.before = state.engine->totals();
  state.begin_segment(destination, time);
  state.markers.set_recording(true);
  state.engine->start(time);
}

void Capture::run_once(int fd, Nanos deadline) {
  state_->sleep(fd, std::min(deadline, state_->next_work()));
  state_->drain();
  state_->run_periodic_work();
}

Nanos Capture::cut() {
  State& state = *state_;
  state.drain();
  state.drain_markers();
  state.segment_end = state.drained_until;
  state.end_segment(state.segment_end);
  return state.segment_end;
}

void Capture::continue_into(Destination& destination) { state_->begin_segment(destination, state_->segment_end); }

recording::End Capture::stop() {
  State& state = *state_;
  if (state.settings.off_cpu) state.drain();
  state.segment_end = state.engine->stop(state.drained_until);
  state.markers.set_recording(false);
  state.drain();
  state.read_counters();
  state.engine->settle(state.segment_end);
  while (state.engine->waiting_since() || state.engine->has_unread_samples()) {
    state.sleep(-1, now() + kBusyMarkersInterval);
    state.drain();
  }
  do state.drain_markers();
  while (state.markers.busy());
  return {state.segment_end, static_cast<std::int64_t>(state.engine->totals().taken - state.before.taken)};
}

void Capture::finish() {
  state_->recorder.finish_jit_files();
  state_->end_segment(state_->segment_end);
  state_->recorder.forget_all();
}

Progress Capture::progress() const {
  const Engine::Totals totals = state_->engine->totals();
  const Engine::Totals& before = state_->before;
  return {totals.recorded - before.recorded, totals.complete - before.complete, totals.lost - before.lost,
          state_->tracker.processes().running_count(), state_->last_sample};
}

}  // namespace skewless::collect
