// The engine that walks stacks in the kernel.
#include <algorithm>
#include <bit>

#include "capture/collect/blocked_threads.h"
#include "capture/collect/engine.h"
#include "capture/collect/events.h"
#include "capture/collect/kernel_counts.h"
#include "capture/collect/process_lives.h"
#include "capture/collect/run_times.h"
#include "capture/collect/running_machines.h"
#include "capture/collect/sample_clocks.h"
#include "capture/kernel/requirements.h"
#include "capture/kernel/scheduler_tick.h"
#include "core/base/clock.h"

namespace skewless::collect {
namespace {

// A second of samples of 60 frames from every CPU, and room for a burst of snapshots on a small machine. Events come
// in bursts that no rate bounds.
std::size_t ring_bytes(const Settings& settings) {
  constexpr std::uint64_t kSampleBytes = 512;
  const std::uint64_t second = kSampleBytes * settings.frequency * settings.sampled_cpus().size();
  const std::uint64_t usual = std::min((settings.has_other_events() ? 4 : 1) * std::max(second, 4 * kMiB), 256 * kMiB);
  const std::uint64_t wanted = settings.buffer_bytes != 0 ? settings.buffer_bytes : usual;
  return std::bit_ceil(std::max(wanted, static_cast<std::uint64_t>(getpagesize())));
}

skl_unwind_mode unwind_mode(recording::UnwindMode wanted) {
  if (wanted == recording::UnwindMode::leaf) return SKL_UNWIND_LEAF;
  if (kernel::may_hang_reading_user_memory()) return SKL_UNWIND_BY_KERNEL;
  return wanted == recording::UnwindMode::automatic ? SKL_UNWIND_TABLES : SKL_UNWIND_FRAME_POINTERS;
}

kernel::SamplerSettings sampler_settings(const Settings& settings, Target& target, BpfParts parts) {
  const skl_unwind_mode unwind = unwind_mode(settings.unwind);
  const bool in_tick = settings.clock == recording::Clock::tick;
  const std::size_t table_bytes = target.pids() != nullptr ? 16 * kMiB : 64 * kMiB;
  return {.period = settings.period(),
          .unwind = unwind,
          .off_cpu = settings.off_cpu,
          .command_lines = settings.command_lines,
          .per_task = settings.has_task_clocks(),
          .on_timer = settings.samples_cpu_time() && (!in_tick || !kernel::cpus_without_tick().empty()),
          .in_tick = in_tick,
          .brake_share = std::max(settings.max_overhead_percent / (100 + settings.max_overhead_percent), 1.0 / 3),
          .ring_bytes = ring_bytes(settings),
          .table_bytes = unwind == SKL_UNWIND_TABLES ? table_bytes : 64 * kKiB,
          .pids = target.pids(),
          .cgroup = target.cgroup_fd(),
          .optional_parts = parts == BpfParts::all,
          .events = event_settings(settings)};
}

class BpfEngine final : public Engine {
 public:
  BpfEngine(const Order& order, BpfParts parts)
      : settings_(order.settings),
        sampler_(sampler_settings(settings_, order.target, parts)),
        parts_(
            order, sampler_.table_words(), sampler_.rules(),
            [this](Address address) { return name_kernel_frame(sampler_, address); }, *this),
        views_(sampler_, parts_.tables),
        interpreters_(sampler_),
        waits_(sampler_, parts_.recorder, settings_.period()),
        events_(sampler_, parts_),
        samples_(
            [this](Pid pid, Pid tid, Nanos time) -> auto& { return parts_.tracker.sampled_thread(pid, tid, time); },
            parts_.tracker.processes(), parts_.tables, views_, parts_.recorder, waits_, events_, sampler_,
            interpreters_),
        blocked_(sampler_.wait_programs(), parts_.tracker, samples_, waits_),
        counts_(parts_.ledger, sampler_),
        clocks_(settings_, sampler_, parts_.recorder) {
    // With some CPUs left out, a thread runs for longer than it can be sampled.
    if (settings_.clock == recording::Clock::tick && settings_.cpus.empty())
      run_times_.emplace(parts_.target, parts_.tracker.processes(), parts_.recorder);
    parts_.watch(sampler_.ring().fd());
    for (const auto& [cpu, fd] : tasks_.fds()) parts_.watch(fd);
    interpreters_.expect(parts_.target.description());
    if (unwind_mode(settings_.unwind) == SKL_UNWIND_BY_KERNEL) {
      parts_.description.unwind = recording::UnwindMode::frame_pointers;
      parts_.notices.emplace_back(
          "This kernel can deadlock when BPF reads a stack, so its own frame-pointer walk is used. For complete "
          "stacks, "
          "upgrade to 6.1.36, 6.3.10 or later.");
    }
  }

  Collection& collection() override { return parts_; }

  void prepare_to_attach() override {
    if (unwind_mode(settings_.unwind) == SKL_UNWIND_TABLES)
      machines_.prepare(parts_.target.members(), parts_.files, parts_.tables);
  }

  void start(Nanos time) override {
    started_ = time;
    tasks_.set_enabled(true);
    sampler_.follow_processes(true);
    parts_.read_targets(time);
    machines_.publish(parts_.tracker, views_);
    if (settings_.off_cpu) {
      waits_.forget_all();
      sampler_.wait_programs().attach(settings_.cpus);
      blocked_.follow_all(parts_.target, time);
    }
    parts_.ledger.start();
    if (run_times_) run_times_->start();
    events_.start(tasks_);
    if (auto notice = clocks_.start(parts_.target, tasks_)) parts_.tell(std::move(*notice));
  }

  // Every mapping older than a sample is known before the sample is read.
  Nanos drain(Nanos since) override {
    const std::uint64_t ring_end = sampler_.ring().end();
    const Nanos until = now();
    parts_.apply(tasks_.take_until(until), since, until);

    parts_.tables.set_paused(spares_short_command(until));
    parts_.tables.load_built();
    samples_.advance(until);
    for (std::string_view record; !(record = sampler_.ring().next(ring_end)).empty();) take(record);

    counts_.note_losses(since, until);
    events_.note_losses(since, until, samples_.held_bytes());
    const std::uint64_t without_room = parts_.tables.take_without_room() + views_.take_without_room();
    parts_.ledger.note_loss(recording::LossKind::tables_full, since, until, without_room);
    parts_.ledger.note_loss(recording::LossKind::waits, since, until, waits_.take_lost());
    return until;
  }

  void adjust(Nanos time) override {
    for (const auto& returned : parts_.follow_returning_cpus(tasks_, time)) {
      clocks_.start_cpu(returned.cpu, returned.fd);
      events_.start_cpu(returned.cpu, returned.fd);
    }
    clocks_.adjust(time);
    events_.adjust(time);
  }

  void begin_segment(Nanos time) override { clocks_.begin_segment(time); }

  void end_segment(Nanos time, Nanos drained_until) override {
    if (run_times_ && clocks_.are_running()) run_times_->record_all(drained_until);
    if (settings_.off_cpu && clocks_.are_running()) last_waits_ = blocked_.open_waits(time, SKL_LONG_WAIT_NS);
    waits_.record_unfinished(std::exchange(last_waits_, {}), time);
    clocks_.end_segment(time);
    events_.end_segment(time);
    parts_.ledger.note_cost(time, memory_bytes());
    parts_.ledger.note_taken(time, samples_.sent() - samples_.held() + counts_.lost());
  }

  Nanos stop(Nanos drained_until) override {
    if (settings_.off_cpu) {
      last_waits_ = blocked_.open_waits(drained_until, 0);
      sampler_.wait_programs().detach();
    }
    clocks_.stop();
    events_.stop();
    sampler_.follow_processes(false);
    // This interrupts every CPU, so no program that was just detached is still under way after it.
    tasks_.set_enabled(false);
    sampler_.forget_last_ticks();
    const Nanos end = now();
    events_.detach();
    return end;
  }

  void settle(Nanos time) override {
    if (run_times_) run_times_->record_all(time);
  }

  std::optional<Nanos> waiting_since() const override { return samples_.waiting_since(); }
  bool has_unread_samples() override { return !sampler_.ring().is_empty(); }
  Totals totals() const override {
    return {counts_.taken(), samples_.recorded(), samples_.complete(), counts_.lost() + events_.lost()};
  }
  std::size_t memory_bytes() const override { return sampler_.memory_bytes(); }

 private:
  void take(std::string_view record) {
    const auto kind = copy_of<skl_record>(record).kind;
    if (kind == SKL_RECORD_PROCESS) return add_process_event(record, parts_.tracker.processes(), parts_.recorder);
    if (kind == SKL_RECORD_WAKER_STACK && copy_of<skl_sample>(record).pid == 0) return waits_.add_outside_waker(record);
    if (kind == SKL_RECORD_HEAP_RELEASE) return events_.add_release(copy_of<skl_heap_release>(record));
    if (kind != SKL_RECORD_RUN_TIME) return samples_.add(record);
    if (run_times_) run_times_->exited(copy_of<skl_run_time>(record));
  }

  // A short command is slowed less by sending a few dozen snapshots than by sharing its CPU with the table builders.
  bool spares_short_command(Nanos time) const {
    return clocks_.are_running() && !settings_.has_other_events() && time - started_ < 100 * kMillisecond &&
           samples_.held_bytes() < 2 * kMiB && !process::has_spare_cpu();
  }

  // An interpreter that was running before we came is made ready for its first sample.
  bool wants_early(const process::Mapping& mapping) const override {
    return mapping.backing->mapper == 0 && runtimes::Interpreters::is_likely(mapping.backing->path);
  }
  void opened(const process::Process& process, const process::Mapping& mapping, bool is_new) override {
    interpreters_.mapped(process, mapping);
    if (is_new) views_.mapped(process, mapping);
  }
  void ended(const process::Process& process) override {
    views_.ended(process);
    interpreters_.ended(process);
  }
  void forgotten(const process::Thread& thread) override { waits_.forget(thread); }
  void forgotten(const process::Process& process) override {
    views_.forget(process);
    interpreters_.forget(process);
  }

  const Settings& settings_;
  kernel::Sampler sampler_;
  kernel::TaskEvents tasks_;
  Collection parts_;
  tables::ProcessViews views_;
  runtimes::Interpreters interpreters_;
  Waits waits_;
  Events events_;
  SampleQueue samples_;
  BlockedThreads blocked_;
  std::vector<OpenWait> last_waits_;  // those that go on as the segment ends
  KernelCounts counts_;
  SampleClocks clocks_;
  std::optional<RunTimes> run_times_;
  RunningMachines machines_;
  Nanos started_ = 0;
};

}  // namespace

std::unique_ptr<Engine> make_bpf_engine(const Order& order, BpfParts parts) {
  return std::make_unique<BpfEngine>(order, parts);
}

}  // namespace skewless::collect
