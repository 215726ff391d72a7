#include "collect/capture.h"

#include <poll.h>
#include <skewless/stats.h>
#include <sys/epoll.h>

#include <algorithm>
#include <bit>

#include "base/clock.h"
#include "collect/blocked_threads.h"
#include "collect/description.h"
#include "collect/ledger.h"
#include "collect/process_lives.h"
#include "collect/run_times.h"
#include "collect/sample_clocks.h"
#include "collect/tracker.h"
#include "kernel/requirements.h"
#include "kernel/scheduler_tick.h"

namespace skewless::collect {
namespace {

constexpr Nanos kDrainInterval = 100 * kMillisecond;
constexpr Nanos kBusyMarkersInterval = 5 * kMillisecond;
// With a drain interval on top, a capture that is killed still loses less than a second.
constexpr Nanos kFlushInterval = 700 * kMillisecond;
// How long after its end a thread or mapping may still be needed for a sample or a marker.
constexpr Nanos kHistory = kSecond;

// A second of samples of 60 frames from every CPU, and room for a burst of snapshots on a small machine.
std::size_t ring_bytes(const Settings& settings) {
  constexpr std::uint64_t kSampleBytes = 512;
  const std::uint64_t second = kSampleBytes * settings.frequency * sampled_cpus(settings).size();
  const std::uint64_t wanted =
      settings.buffer_bytes != 0 ? settings.buffer_bytes : std::clamp(second, 4 * kMiB, 256 * kMiB);
  return std::bit_ceil(std::max(wanted, static_cast<std::uint64_t>(getpagesize())));
}

skl_unwind_mode unwind_mode(recording::UnwindMode wanted) {
  if (wanted == recording::UnwindMode::leaf) return SKL_UNWIND_LEAF;
  if (kernel::may_hang_reading_user_memory()) return SKL_UNWIND_BY_KERNEL;
  return wanted == recording::UnwindMode::automatic ? SKL_UNWIND_TABLES : SKL_UNWIND_FRAME_POINTERS;
}

kernel::SamplerSettings sampler_settings(const Settings& settings, const Target& target) {
  const skl_unwind_mode unwind = unwind_mode(settings.unwind);
  const bool in_tick = settings.clock == recording::Clock::tick;
  const std::size_t table_bytes = target.pids() != nullptr ? 16 * kMiB : 64 * kMiB;
  return {.period = settings.period(),
          .unwind = unwind,
          .off_cpu = settings.off_cpu,
          .command_lines = settings.command_lines,
          .per_task = settings.has_task_clocks(),
          .on_timer = !in_tick || !kernel::cpus_without_tick().empty(),
          .in_tick = in_tick,
          .brake_share = std::max(settings.max_overhead_percent / (100 + settings.max_overhead_percent), 1.0 / 3),
          .ring_bytes = ring_bytes(settings),
          .table_bytes = unwind == SKL_UNWIND_TABLES ? table_bytes : 64 * kKiB,
          .pids = target.pids(),
          .cgroup = target.cgroup_fd()};
}

}  // namespace

void check_requirements(const Settings& settings) {
  kernel::require_privileges();
  kernel::require_descriptors();
  kernel::require_btf();
  kernel::require_own_proc();
  if (settings.clock == recording::Clock::tick) kernel::require_tick(settings.frequency);
  kernel::require_frequency(settings.frequency);
  const std::vector<int> online = kernel::online_cpus();
  for (const int cpu : settings.cpus)
    if (std::ranges::count(online, cpu) == 0)
      fail("cannot sample CPU {}: it is offline or does not exist. Choose from those that lscpu lists.", cpu);
}

class Capture::State {
 public:
  State(const Settings& wanted, const Target& whom, markers::Collector& marker_collector, runtimes::JitSetup* jit)
      : settings(wanted),
        target(whom),
        markers(marker_collector),
        sampler(sampler_settings(settings, target)),
        tables(sampler.table_words(), sampler.rules()),
        views(sampler, tables),
        interpreters(sampler),
        recorder(files, [this](Address address) { return sampler.name_kernel_address(address); }),
        waits(sampler, recorder, settings.period()),
        tracker({sampler, files, tables, views, recorder, waits, markers, jit, interpreters}, target.other_processes()),
        samples(
            [this](Pid pid, Pid tid, Nanos time) -> auto& { return tracker.sampled_thread(pid, tid, time); },
            tracker.processes(), tables, views, recorder, waits, sampler, interpreters),
        blocked(sampler.wait_programs(), tracker, samples, waits),
        ledger(recorder, sampler),
        clocks(settings, sampler, recorder) {
    // With some CPUs left out, a thread runs for longer than it can be sampled.
    if (settings.clock == recording::Clock::tick && settings.cpus.empty())
      run_times.emplace(target, tracker.processes(), recorder);
    tracker.processes().set_reads_commands(settings.command_lines);
    watch(sampler.ring().fd());
    watch(tables.ready_fd());
    for (const auto& [cpu, fd] : events.fds()) watch(fd);
    interpreters.expect(target.description());
    description.target = target.description();
    description.cpu_count = static_cast<std::uint32_t>(sampled_cpus(settings).size());
    if (unwind_mode(settings.unwind) == SKL_UNWIND_BY_KERNEL) {
      description.unwind = recording::UnwindMode::frame_pointers;
      notices.emplace_back(
          "This kernel can deadlock when BPF reads a stack, so its own frame-pointer walk is used. For whole stacks, "
          "upgrade to 6.1.36, 6.3.10 or later.");
    }
  }

  void watch(int fd) const {
    epoll_event event{.events = EPOLLIN | EPOLLET};
    check(epoll_ctl(wakers.get(), EPOLL_CTL_ADD, fd, &event), "watch the kernel's buffers");
  }

  void read_targets(Nanos since) {
    tracker.processes().read_all_again(since);
    for (const Pid pid : target.members()) {
      if (tracker.processes().find_running(pid) == nullptr) tracker.processes().read(pid, since);
      if (const process::Process* process = tracker.processes().find_running(pid)) tracker.look_for_markers(*process);
    }
  }

  void start_waits(Nanos time) {
    waits.forget_all();
    sampler.wait_programs().attach(settings.cpus);
    blocked.follow_all(target, time);
  }

  void stop_waits() {
    drain();
    last_waits = blocked.open_waits(drained_until, 0);
    sampler.wait_programs().detach();
  }

  void take(std::string_view record) {
    const auto kind = copy_of<skl_record>(record).kind;
    if (kind == SKL_RECORD_PROCESS) return add_process_event(record, tracker.processes(), recorder);
    if (kind == SKL_RECORD_WAKER_STACK && copy_of<skl_sample>(record).pid == 0) return waits.add_outside_waker(record);
    if (kind != SKL_RECORD_RUN_TIME) return samples.add(record);
    if (run_times) run_times->exited(copy_of<skl_run_time>(record));
  }

  // A short command is slowed less by sending a few dozen snapshots than by sharing its CPU with the table builders.
  bool spares_short_command() const {
    return clocks.are_running() && drained_until - started < kDrainInterval && samples.held_bytes() < 2 * kMiB &&
           !process::has_spare_cpu();
  }

  // Every mapping older than a sample is known before the sample is read.
  void drain() {
    SKEWLESS_STATS("drain");
    const std::uint64_t ring_end = sampler.ring().end();
    const Nanos since = std::exchange(drained_until, now());
    const kernel::TaskEvents::Batch batch = events.take_until(drained_until);
    for (const process::Event& event : batch.events) tracker.processes().apply(event);
    if (batch.overflowed) read_targets(since);

    tables.set_paused(spares_short_command());
    const std::uint64_t without_room = tables.load_built() + views.take_without_room();
    const std::uint64_t recorded = samples.recorded();
    samples.advance(drained_until);
    for (std::string_view record; !(record = sampler.ring().next(ring_end)).empty();) take(record);
    if (samples.recorded() != recorded) last_sample = drained_until;

    ledger.note_losses(since, drained_until, batch);
    ledger.note_loss(recording::LossKind::tables_full, since, drained_until, without_room);
    ledger.note_loss(recording::LossKind::waits, since, drained_until, waits.take_lost());
  }

  void drain_markers() {
    const Nanos since = std::exchange(markers_until, now());
    const std::uint64_t lost = markers.drain([this](markers::Event& event) {
      for (Address& return_address : event.stack) --return_address;
      const auto& thread = tracker.sampled_thread(event.pid, event.tid, event.marker.time);
      recorder.add_marker(std::move(event.marker), *thread, {event.stack});
    });
    ledger.note_loss(recording::LossKind::markers, since, markers_until, lost);
    for (std::string& notice : markers.take_notices()) {
      recorder.add(recording::Notice{notice});
      news.push_back(std::move(notice));
    }
  }

  Nanos settled_until() const {
    return std::max(recorder.segment_start(), samples.waiting_since().value_or(drained_until));
  }

  void read_counters() {
    const Nanos begun = now();
    tracker.record_resident_memory(begun);
    ledger.add_counter_time(now() - begun);
  }

  void flush() {
    const Nanos begun = now();
    tracker.processes().forget_before(settled_until() - kHistory);
    tables.forget_unused();
    files.forget_unused();
    ledger.add_expiry_time(now() - begun);
    ledger.note_cost(drained_until);
    recorder.flush();
    flushed = drained_until;
  }

  void end_segment(Nanos time) {
    if (run_times && clocks.are_running()) run_times->record_all(drained_until);
    if (settings.off_cpu && clocks.are_running()) last_waits = blocked.open_waits(time, SKL_LONG_WAIT_NS);
    waits.record_unfinished(std::exchange(last_waits, {}), time);
    recorder.poll_jit_files(now());
    clocks.end_segment(time);
    ledger.note_cost(time);
    ledger.note_taken(time, samples.sent() - samples.held());
    recorder.end_segment(time);
  }

  void begin_segment(Destination& next, Nanos time) {
    destination = &next;
    recorder.begin_segment(next, time);
    clocks.begin_segment(time);
  }

  Nanos next_work() const {
    return markers.busy() ? markers_until + kBusyMarkersInterval : periodic_work_done + kDrainInterval;
  }

  void run_periodic_work() {
    if (drained_until >= next_work() || drained_until - periodic_work_done >= kDrainInterval) drain_markers();
    if (drained_until - periodic_work_done < kDrainInterval) return;
    periodic_work_done = drained_until;
    read_counters();
    clocks.adjust(drained_until);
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
    std::array<pollfd, 2> fds{{{wakers.get(), POLLIN}, {fd, POLLIN}}};
    const Nanos left = std::max<Nanos>(0, deadline - now());
    const timespec timeout{left / kSecond, left % kSecond};
    ppoll(fds.data(), fds.size(), &timeout, nullptr);
    std::array<epoll_event, 64> ready;
    if (fds[0].revents != 0) epoll_wait(wakers.get(), ready.data(), ready.size(), 0);
  }

  const Settings settings;
  const Target& target;
  markers::Collector& markers;
  recording::Capture description = describe_machine(settings);
  std::vector<std::string> notices, news;

  kernel::Sampler sampler;
  kernel::TaskEvents events;
  Fd wakers{check(epoll_create1(EPOLL_CLOEXEC), "create an epoll")};
  process::FileCache files;
  tables::TableStore tables;
  tables::ProcessViews views;
  runtimes::Interpreters interpreters;
  Recorder recorder;
  Waits waits;
  Tracker tracker;
  SampleQueue samples;
  BlockedThreads blocked;
  std::vector<OpenWait> last_waits;  // those that go on as the segment ends
  Ledger ledger;
  SampleClocks clocks;
  std::optional<RunTimes> run_times;

  Destination* destination = nullptr;
  Progress before;  // the totals at start()
  Nanos started = 0, drained_until = 0, markers_until = 0, periodic_work_done = 0, flushed = 0, last_sample = 0,
        segment_end = 0;
};

Capture::Capture(const Settings& settings, const Target& target, markers::Collector& markers, runtimes::JitSetup* jit)
    : state_(std::make_unique<State>(settings, target, markers, jit)) {}

Capture::~Capture() = default;

const Settings& Capture::settings() const { return state_->settings; }
const std::vector<std::string>& Capture::notices() const { return state_->notices; }

std::vector<std::string> Capture::take_news() { return std::exchange(state_->news, {}); }

recording::Capture Capture::describe(Nanos start) const {
  recording::Capture description = state_->description;
  description.start = start;
  description.start_unix = read_clock(CLOCK_REALTIME) - (now() - start);
  return description;
}

void Capture::start(Destination& destination) {
  State& state = *state_;
  const Nanos time = now();
  state.started = state.drained_until = state.markers_until = state.periodic_work_done = state.flushed = time;
  state.before = {.recorded = state.samples.recorded(), .whole = state.samples.whole()};
  state.begin_segment(destination, time);
  state.events.set_enabled(true);
  state.sampler.follow_processes(true);
  state.markers.set_recording(true);
  state.read_targets(time);
  if (state.settings.off_cpu) state.start_waits(time);
  state.ledger.start();
  if (state.run_times) state.run_times->start();
  state.clocks.start(state.target, state.events);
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
  if (state.settings.off_cpu) state.stop_waits();
  state.clocks.stop();
  state.sampler.follow_processes(false);
  // This interrupts every CPU, so no program that was just detached is still under way after it.
  state.events.set_enabled(false);
  state.sampler.forget_last_ticks();
  state.markers.set_recording(false);
  state.segment_end = now();
  state.drain();
  state.read_counters();
  if (state.run_times) state.run_times->record_all(state.segment_end);
  while (state.samples.waiting_since() || !state.sampler.ring().is_empty()) {
    state.sleep(-1, now() + kBusyMarkersInterval);
    state.drain();
  }
  do state.drain_markers();
  while (state.markers.busy());
  return {state.segment_end, static_cast<std::int64_t>(state.ledger.taken())};
}

void Capture::finish() {
  state_->recorder.finish_jit_files();
  state_->end_segment(state_->segment_end);
  state_->recorder.forget_all();
}

Progress Capture::progress() const {
  return {state_->samples.recorded() - state_->before.recorded, state_->samples.whole() - state_->before.whole,
          state_->ledger.lost(), state_->tracker.processes().running_count(), state_->last_sample};
}

}  // namespace skewless::collect
