#include "capture/sources/perf/perf_engine.h"

#include <algorithm>
#include <bit>
#include <future>
#include <set>

#include "capture/kernel/perf_rights.h"
#include "capture/kernel/stack_copier.h"
#include "capture/sources/interrupt_meter.h"
#include "capture/sources/varied_period.h"
#include "core/base/files.h"
#include "core/base/system.h"
#include "core/pipeline/perf_samples.h"
#include "core/process/kallsyms.h"

namespace skewless::capture {
namespace {

kernel::CopierSettings copier_settings(const Settings& settings) {
  using enum kernel::CopierSettings::UserStack;
  const bool copies = settings.unwind == recording::UnwindMode::automatic;
  std::vector<int> cpus = settings.cpus.empty() ? kernel::present_cpus() : settings.cpus;
  // An eighth of a second.
  const std::uint64_t usual = (copies ? kernel::kLargestStackCopy : 2 * kKiB) * settings.frequency / 8;
  const std::uint64_t bytes = settings.buffer_bytes != 0
                                  ? std::bit_ceil(settings.buffer_bytes / cpus.size())
                                  : std::min(std::bit_ceil(std::clamp(usual, kMiB, 16 * kMiB)),
                                             std::bit_floor(std::max(256 * kMiB / cpus.size(), kMiB)));
  return {.user_stack = copies ? copy : (settings.unwind == recording::UnwindMode::leaf ? none : frame_pointers),
          .in_kernel = kernel::may_sample_kernel(),
          .period = settings.period(),
          .cpus = std::move(cpus),
          .buffer_bytes = bytes};
}

class PerfEngine final : public Engine {
 public:
  PerfEngine(const Settings& settings, Target& target)
      : Engine(settings, target, target.pids() != nullptr),
        copier_(copier_settings(settings_)),
        pipeline_(host_, target.other_processes()),
        samples_(pipeline_, [this] { return has_kernel_symbols(); }),
        interrupts_(pipeline_.recorder, 0, [this] {
          const std::size_t usual = delivered_ == 0 ? copier_.copy_bytes() : copied_bytes_ / delivered_;
          return copier_.measure_tick_cost(usual, settings_.frequency / divisor_);
        }) {
    join_pipeline();
    pipeline_.recorder.name_kernel_address = [this](Address address) {
      const process::Kallsyms::Symbol* symbol = kernel_symbols_ ? kernel_symbols_->symbol_before(address) : nullptr;
      return symbol != nullptr ? std::string(symbol->name) : "";
    };
    divisor_ = interrupts_.first_divisor(settings_.max_overhead_percent, settings_.period());
    target_.add_descendants();
    const auto notice = target_.open_events([this](const kernel::Scope& scope) {
      tasks_.attach(scope);
      copier_.attach(scope, divisor_ * settings_.period());
    });
    if (notice) pipeline_.notices.push_back(*notice);
    for (const int fd : copier_.fds()) watch(fd);
    pipeline_.description.engine = recording::Engine::perf;
    pipeline_.description.per_task = target.pids() != nullptr;
    pipeline_.description.user_only = !kernel::may_sample_kernel();
    if (copier_.copy_bytes() != 0 && copier_.copy_bytes() < kernel::kLargestStackCopy)
      pipeline_.notices.push_back(
          fmt::format("Only {} KiB of each stack are copied, since the buffers are small. For 64 KiB, raise {} to 1 "
                      "MiB for each CPU.",
                      copier_.copy_bytes() / kKiB, settings_.buffer_bytes != 0 ? "--buffer-size" : "'ulimit -l'"));
  }

  pipeline::Pipeline& pipeline() override { return pipeline_; }

  void start(Nanos time) override {
    Engine::start(time);
    for (const Pid pid : target_.members())
      if (const auto* process = pipeline_.processes.find_running(pid); target_.has_yet_to_exec(pid))
        launcher_ = process != nullptr ? process->id : 0;
    interrupts_.start(time, delivered_);
    delivered_at_start_ = delivered_ + lost_;
    clocked_at_start_ = copier_.clocked_time();
    copier_.set_enabled(true);
    if (!pipeline_.description.per_task)
      for (const int cpu : settings_.sampled_cpus()) vary_period(cpu);
  }

  Nanos drain(Nanos since) override {
    const Nanos until = now();
    const kernel::TaskEvents::Batch batch = read_task_events(since, until);
    if (pipeline_.description.per_task) tell_of_detached(batch);
    pipeline_.advance(until);
    note(copier_.read_until(until, [this](const process::PerfRecord& record, int cpu) { take(record, cpu); }), until);
    return until;
  }

  void start_cpu(int cpu, int) override {
    copier_.restart_cpu(cpu);
    vary_period(cpu);
  }

  void adjust(Nanos time) override {
    Engine::adjust(time);
    interrupts_.update(time, delivered_);
    for (auto& [cpu, period] : periods_)
      if (period.redraw(now())) copier_.set_period(cpu, period.period());
  }

  void begin_segment(Nanos time) override {
    if (divisor_ == 1) return;
    for (const int cpu : settings_.sampled_cpus())
      pipeline_.recorder.add(recording::RateChange{time, static_cast<std::uint32_t>(cpu), divisor_});
  }

  void end_segment(Nanos time, Nanos) override { interrupts_.end_segment(time, delivered_); }
  void stop(Nanos) override { copier_.set_enabled(false); }
  void settle(Nanos time) override {
    note(copier_.read_last_losses(), time);
    if (pipeline_.description.per_task) tell_of_unsampled_time();
  }

  std::uint64_t taken() const override { return delivered_ + lost_; }
  std::uint64_t settled() const override { return samples_.recorded() + lost_; }
  std::size_t memory_bytes() const override { return copier_.memory_bytes(); }

 private:
  void take(const process::PerfRecord& record, int cpu) {
    const auto& sample = std::get<process::PerfSample>(record.what);
    process::Process& process = *pipeline_.processes.thread_at(record.pid, record.tid, record.time)->process;
    if (process.id == launcher_) return;
    if (!process.sampled && process.end == 0 && process.command.empty() && settings_.command_lines)
      process.command = process::read_command(record.tid);
    ++delivered_;
    copied_bytes_ += sample.stack.size();
    samples_.add(pipeline_.sampled_thread(record.pid, record.tid, record.time), copier_.event(), sample,
                 {.time = record.time, .cpu = static_cast<std::uint32_t>(cpu), .periods = divisor_});
  }

  void vary_period(int cpu) {
    const auto entry = periods_.insert_or_assign(cpu, VariedPeriod(divisor_ * settings_.period(), now())).first;
    copier_.set_period(cpu, entry->second.period());
  }

  // A thread's own clock starts with it, so it never ticks for one that lives less than a period.
  void tell_of_unsampled_time() {
    const Nanos period = divisor_ * settings_.period();
    const Nanos clocked = copier_.clocked_time() - clocked_at_start_;
    const Nanos missing = clocked - static_cast<Nanos>(delivered_ + lost_ - delivered_at_start_) * period;
    if (missing < 20 * period || missing < clocked / 5) return;
    pipeline_.tell(fmt::format(
        "{:.0f}% of the CPU time ({:.2f} s) is in no sample. It was spent {}in threads or processes too short for a "
        "clock of their own. The BPF engine, which needs sudo, samples it.",
        100 * to_seconds(missing) / to_seconds(clocked), to_seconds(missing),
        pipeline_.description.user_only ? "in the kernel, or " : ""));
  }

  // Reading them takes longer than the buffers last.
  bool has_kernel_symbols() {
    if (kernel_symbols_) return true;
    if (!reading_symbols_.valid())
      reading_symbols_ = std::async(
          std::launch::async, [] { return std::make_unique<process::Kallsyms>(open_regular("/proc/kallsyms").get()); });
    if (reading_symbols_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
      kernel_symbols_ = reading_symbols_.get();
    return kernel_symbols_ != nullptr;
  }

  void note(const kernel::StackCopier::Losses& losses, Nanos time) {
    const Nanos since = std::clamp(losses.since, std::min(pipeline_.recorder.segment_start(), time), time);
    pipeline_.recorder.add_loss({recording::LossKind::ring_full, since, time, losses.samples});
    pipeline_.recorder.add_throttles(losses.throttles);
    lost_ += losses.samples;
  }

  void tell_of_detached(const kernel::TaskEvents::Batch& batch) {
    constexpr std::size_t kMostNamed = 5;
    for (const process::TaskEvent& event : batch.events) {
      const process::Process* process = pipeline_.processes.find_running(event.pid);
      if (process != nullptr && process->was_detached && detached_names_.size() < kMostNamed &&
          detached_names_.insert(process->name).second)
        pipeline_.tell(
            fmt::format("'{}' is set-uid or unreadable, so the kernel ended the sampling of it and of what it "
                        "starts. The BPF engine, which needs sudo, follows such programs.",
                        process->name));
    }
  }

  void began(const process::Process& process) override { target_.set_member(process.pid, true); }
  void ended(const process::Process& process) override { target_.set_member(process.pid, false); }

  kernel::StackCopier copier_;
  pipeline::Pipeline pipeline_;
  pipeline::PerfSamples samples_;
  std::future<std::unique_ptr<process::Kallsyms>> reading_symbols_;
  std::unique_ptr<process::Kallsyms> kernel_symbols_;
  InterruptMeter interrupts_;
  std::set<std::string> detached_names_;
  std::uint32_t divisor_ = 1;
  std::uint32_t launcher_ = 0;           // the id of the command's process until its exec, which is a fork of ours
  std::map<int, VariedPeriod> periods_;  // by CPU, unless the clocks are the threads' own
  std::uint64_t delivered_ = 0;
  std::uint64_t delivered_at_start_ = 0;
  Nanos clocked_at_start_ = 0;
  std::uint64_t copied_bytes_ = 0;
  std::uint64_t lost_ = 0;
};

}  // namespace

std::unique_ptr<Engine> make_perf_engine(const Settings& settings, Target& target) {
  if (target.pids() == nullptr) kernel::require_cpu_events();
  raise_limit(RLIMIT_MEMLOCK);  // the events' buffers count against it
  if (target.cgroup_fds().empty() || kernel::has_events_for_cgroup_v2())
    return std::make_unique<PerfEngine>(settings, target);
  target.replace_cgroup_by_members();
  auto engine = std::make_unique<PerfEngine>(settings, target);
  engine->pipeline().notices.emplace_back(
      "This machine has perf_event on cgroup v1, so the cgroup's present processes and their children are sampled, "
      "wherever they move. The BPF engine follows the cgroup itself.");
  return engine;
}

}  // namespace skewless::capture
