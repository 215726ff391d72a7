#include "capture/sources/bpf/bpf_engine.h"

#include <algorithm>
#include <bit>

#include "capture/kernel/interrupt_cost.h"
#include "capture/kernel/requirements.h"
#include "capture/sources/bpf/attached_vms.h"
#include "capture/sources/bpf/clock_samples.h"
#include "capture/sources/bpf/process_lives.h"
#include "capture/sources/bpf/run_times.h"
#include "capture/sources/bpf/sample_clocks.h"

namespace skewless::capture {
namespace {

// A second of samples of 60 frames from every CPU, and room for a burst of snapshots on a small machine. Events and
// waits come in bursts that no rate bounds.
std::size_t ring_bytes(const Settings& settings) {
  constexpr std::uint64_t kSampleBytes = 512;
  const std::uint64_t second = kSampleBytes * settings.frequency * settings.sampled_cpus().size();
  const std::uint64_t usual = std::min((settings.comes_in_bursts() ? 4 : 1) * std::max(second, 4 * kMiB), 256 * kMiB);
  const std::uint64_t wanted = settings.buffer_bytes != 0 ? settings.buffer_bytes : usual;
  return std::bit_ceil(std::max(wanted, static_cast<std::uint64_t>(getpagesize())));
}

skl_unwind_mode unwind_mode(recording::UnwindMode wanted) {
  if (wanted == recording::UnwindMode::leaf) return SKL_UNWIND_LEAF;
  if (kernel::may_hang_reading_user_memory()) return SKL_UNWIND_BY_KERNEL;
  return wanted == recording::UnwindMode::automatic ? SKL_UNWIND_TABLES : SKL_UNWIND_FRAME_POINTERS;
}

kernel::SamplerSettings sampler_settings(const Settings& settings, Target& target, std::span<const BpfFeature> features,
                                         BpfPrograms programs, Nanos& interrupt_cost) {
  std::vector<kernel::ConfigureFeature> configurations;
  for (const BpfFeature& feature : features)
    if (feature.configure) configurations.push_back(feature.configure);
  const skl_unwind_mode unwind = unwind_mode(settings.unwind);
  const bool in_tick = settings.clock == recording::Clock::tick;
  const std::size_t table_bytes = target.pids() != nullptr ? 16 * kMiB : 64 * kMiB;
  return {.period = settings.period(),
          .unwind = unwind,
          .command_lines = settings.command_lines,
          .per_task = settings.has_task_clocks(),
          .on_timer = settings.samples_cpu_time(),
          .in_tick = in_tick,
          .brake_share = std::max(settings.max_overhead_percent / (100 + settings.max_overhead_percent), 1.0 / 3),
          .ring_bytes = ring_bytes(settings),
          .table_bytes = unwind == SKL_UNWIND_TABLES ? table_bytes : 64 * kKiB,
          .pids = target.pids(),
          .cgroups = target.cgroup_fds(),
          .optional_parts = programs == BpfPrograms::all,
          .features = std::move(configurations),
          .while_verifying = [&settings, &interrupt_cost, in_tick] {
            if (!in_tick && settings.samples_cpu_time())
              interrupt_cost = kernel::measure_interrupt_cost(settings.frequency, -1);
          }};
}

class BpfEngine final : public Engine {
 public:
  BpfEngine(const Settings& settings, Target& target, std::span<const BpfFeature> features, BpfPrograms programs)
      : Engine(settings, target, false),
        sampler_(sampler_settings(settings_, target, features, programs, first_interrupt_cost_)),
        pipeline_(host_, target.other_processes(), sampler_.table_words(), sampler_.rules()),
        interpreters_(sampler_, pipeline_.tables),
        views_(pipeline_, sampler_),
        ring_(pipeline_, views_, &interpreters_, sampler_.state_count()),
        samples_(pipeline_, ring_, sampler_.state_count()) {
    join_pipeline();
    watch(sampler_.ring().fd());
    pipeline_.recorder.name_kernel_address = [this](Address address) { return sampler_.name_kernel_address(address); };
    pipeline_.add(interpreters_);
    pipeline_.add(views_);
    const BpfParts parts{settings_, target_, sampler_, tasks_, pipeline_, ring_};
    follow_process_lives(parts);
    // With some CPUs left out, a thread runs for longer than it can be sampled.
    if (settings_.clock == recording::Clock::tick && settings_.cpus.empty()) count_run_times(parts);
    for (const BpfFeature& feature : features) feature.join(parts);
    // Last, so that all else has started before the first tick.
    pipeline_.add(std::make_unique<SampleClocks>(parts, first_interrupt_cost_));

    interpreters_.expect(target_.description());
    if (unwind_mode(settings_.unwind) == SKL_UNWIND_BY_KERNEL) {
      pipeline_.description.unwind = recording::UnwindMode::frame_pointers;
      pipeline_.notices.emplace_back(
          "This kernel can deadlock when BPF reads a stack, so its own frame-pointer walk is used. For complete "
          "stacks, upgrade to 6.1.36, 6.3.10 or later.");
    }
  }

  pipeline::Pipeline& pipeline() override { return pipeline_; }

  void prepare_to_attach() override {
    if (unwind_mode(settings_.unwind) == SKL_UNWIND_TABLES) vms_.prepare(target_.members(), pipeline_);
  }

  void start(Nanos time) override {
    sampling_since_ = time;
    sampler_.follow_processes(true);
    Engine::start(time);
    vms_.publish(pipeline_, views_);
  }

  Nanos drain(Nanos since) override {
    const std::uint64_t ring_end = sampler_.ring().end();
    const Nanos until = now();
    read_task_events(since, until);
    pipeline_.tables.set_paused(spares_short_command(until));
    pipeline_.advance(until);
    for (std::string_view record; !(record = sampler_.ring().next(ring_end)).empty();) ring_.add(record);
    for (std::size_t state = 0; state < sampler_.state_count(); ++state)
      samples_.note_losses(state, sampler_.take_losses(state), since, until);
    const std::uint64_t lost = sampler_.process_events_lost();
    pipeline_.recorder.add_loss(
        {recording::LossKind::mapping_records, since, until, lost - std::exchange(process_events_lost_, lost)});
    return until;
  }

  void adjust(Nanos time) override {
    Engine::adjust(time);
    if (const std::optional<std::string> notice = target_.look_again()) {
      sampler_.set_cgroups(target_.cgroup_fds());
      pipeline_.tell(*notice);
    }
  }

  void stop_listening() override {
    sampling_since_.reset();
    sampler_.follow_processes(false);
    // This interrupts every CPU, so no program that was just detached is still under way after it.
    Engine::stop_listening();
    for (std::size_t cpu = 0; cpu < sampler_.cpu_count(); ++cpu) sampler_.forget_last_tick(cpu);
  }

  bool has_unread_samples() override { return !sampler_.ring().is_empty(); }
  std::uint64_t taken() const override {
    std::uint64_t taken = 0;
    for (std::size_t state = 0; state < sampler_.state_count(); ++state) taken += sampler_.counters(state).taken;
    return taken;
  }
  std::uint64_t settled() const override { return samples_.settled(); }
  std::size_t memory_bytes() const override { return sampler_.memory_bytes(); }

 private:
  // A short command is slowed less by sending a few dozen snapshots than by sharing its CPU with the table builders.
  bool spares_short_command(Nanos time) const {
    return sampling_since_ && time - *sampling_since_ < 100 * kMillisecond && !settings_.comes_in_bursts() &&
           pipeline_.waiting.bytes() < 2 * kMiB && runnable_per_cpu_ > 1;
  }

  Nanos first_interrupt_cost_ = 0;
  kernel::Sampler sampler_;
  pipeline::Pipeline pipeline_;
  runtimes::Interpreters interpreters_;
  ProcessViews views_;
  RingReader ring_;
  ClockSamples samples_;
  AttachedVms vms_;
  std::optional<Nanos> sampling_since_;
  std::uint64_t process_events_lost_ = 0;
};

}  // namespace

std::unique_ptr<Engine> make_bpf_engine(const Settings& settings, Target& target, std::span<const BpfFeature> features,
                                        BpfPrograms programs) {
  return std::make_unique<BpfEngine>(settings, target, features, programs);
}

}  // namespace skewless::capture
