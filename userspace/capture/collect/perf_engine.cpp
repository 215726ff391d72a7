// The engine without BPF: the kernel copies the top of each sampled stack, and the collector walks it.
#include <algorithm>
#include <bit>
#include <set>

#include "capture/collect/copied_stacks.h"
#include "capture/collect/engine.h"
#include "capture/collect/interrupt_meter.h"
#include "capture/kernel/perf_rights.h"
#include "core/base/clock.h"

namespace skewless::collect {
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
  explicit PerfEngine(const Order& order)
      : settings_(order.settings),
        tasks_(order.target.pids() != nullptr),
        copier_(copier_settings(settings_)),
        parts_(
            order, {}, rules_, [this](Address address) { return stacks_.name_kernel_address(address); }, *this),
        stacks_(settings_.unwind, parts_.tracker.processes(), parts_.tables, parts_.recorder),
        interrupts_(parts_.recorder, [this] {
          const std::size_t usual = delivered_ == 0 ? copier_.copy_bytes() : copied_bytes_ / delivered_;
          return copier_.measure_tick_cost(usual, settings_.frequency / divisor_);
        }) {
    divisor_ = interrupts_.first_divisor(settings_.max_overhead_percent, settings_.period());
    parts_.target.add_descendants();
    const auto notice = parts_.target.open_events([this](const kernel::Scope& scope) {
      tasks_.attach(scope);
      copier_.attach(scope, divisor_ * settings_.period());
    });
    if (notice) parts_.notices.push_back(*notice);
    for (const auto& [cpu, fd] : tasks_.fds()) parts_.watch(fd);
    for (const int fd : copier_.fds()) parts_.watch(fd);
    parts_.description.engine = recording::Engine::perf;
    parts_.description.per_task = order.target.pids() != nullptr;
    parts_.description.user_only = !kernel::may_sample_kernel();
    if (copier_.copy_bytes() != 0 && copier_.copy_bytes() < kernel::kLargestStackCopy)
      parts_.notices.push_back(
          fmt::format("Only {} KiB of each stack are copied, since the buffers are small. For 64 KiB, raise {} to 1 "
                      "MiB for each CPU.",
                      copier_.copy_bytes() / kKiB, settings_.buffer_bytes != 0 ? "--buffer-size" : "'ulimit -l'"));
  }

  Collection& collection() override { return parts_; }

  void start(Nanos time) override {
    tasks_.set_enabled(true);
    parts_.read_targets(time);
    for (const Pid pid : parts_.target.members())
      if (const auto* process = parts_.tracker.processes().find_running(pid); parts_.target.has_yet_to_exec(pid))
        launcher_ = process != nullptr ? process->id : 0;
    parts_.ledger.start();
    interrupts_.start(time, delivered_);
    copier_.set_enabled(true);
  }

  Nanos drain(Nanos since) override {
    const Nanos until = now();
    const kernel::TaskEvents::Batch batch = tasks_.take_until(until);
    parts_.apply(batch, since, until);
    if (parts_.description.per_task) tell_of_detached(batch);
    parts_.tables.load_built();
    stacks_.advance(until);
    note(copier_.read_until(until, [this](kernel::CopiedSample& sample) { take(sample); }), until);
    return until;
  }

  void adjust(Nanos time) override {
    for (const auto& returned : parts_.follow_returning_cpus(tasks_, time)) copier_.restart_cpu(returned.cpu);
    interrupts_.update(time, delivered_);
  }

  void begin_segment(Nanos time) override {
    if (divisor_ == 1) return;
    for (const int cpu : settings_.sampled_cpus())
      parts_.recorder.add(recording::RateChange{time, static_cast<std::uint32_t>(cpu), divisor_});
  }

  void end_segment(Nanos time, Nanos) override {
    interrupts_.end_segment(time, delivered_);
    parts_.ledger.note_cost(time, memory_bytes());
    parts_.ledger.note_taken(time, delivered_ - stacks_.held() + lost_);
  }

  Nanos stop(Nanos) override {
    copier_.set_enabled(false);
    tasks_.set_enabled(false);
    return now();
  }

  void settle(Nanos time) override { note(copier_.read_last_losses(), time); }

  std::optional<Nanos> waiting_since() const override { return stacks_.waiting_since(); }
  bool has_unread_samples() override { return false; }
  Totals totals() const override { return {delivered_ + lost_, stacks_.recorded(), stacks_.complete(), lost_}; }
  std::size_t memory_bytes() const override { return copier_.memory_bytes(); }

 private:
  void take(const kernel::CopiedSample& sample) {
    process::Process& process = *parts_.tracker.processes().thread_at(sample.pid, sample.tid, sample.time)->process;
    if (process.id == launcher_) return;
    if (!process.sampled && process.end == 0 && process.command.empty() && settings_.command_lines)
      process.command = process::read_command(sample.tid);
    ++delivered_;
    copied_bytes_ += sample.stack.size();
    stacks_.add(parts_.tracker.sampled_thread(sample.pid, sample.tid, sample.time), sample, divisor_);
  }

  void note(const kernel::StackCopier::Losses& losses, Nanos time) {
    const Nanos since = std::clamp(losses.since, std::min(parts_.recorder.segment_start(), time), time);
    parts_.ledger.note_loss(recording::LossKind::ring_full, since, time, losses.samples);
    parts_.ledger.note_throttles(losses.throttles);
    lost_ += losses.samples;
  }

  void tell_of_detached(const kernel::TaskEvents::Batch& batch) {
    constexpr std::size_t kMostNamed = 5;
    for (const process::TaskEvent& event : batch.events) {
      const process::Process* process = parts_.tracker.processes().find_running(event.pid);
      if (process != nullptr && process->was_detached && detached_names_.size() < kMostNamed &&
          detached_names_.insert(process->name).second)
        parts_.tell(
            fmt::format("'{}' is set-uid or unreadable, so the kernel ended the sampling of it and of what it "
                        "starts. The BPF engine, which needs sudo, follows such programs.",
                        process->name));
    }
  }

  void began(const process::Process& process) override { parts_.target.set_member(process.pid, true); }
  void ended(const process::Process& process) override { parts_.target.set_member(process.pid, false); }

  const Settings& settings_;
  kernel::TaskEvents tasks_;
  kernel::StackCopier copier_;
  std::vector<skl_rule> rules_ = std::vector<skl_rule>(SKL_MAX_RULES);
  Collection parts_;
  CopiedStacks stacks_;
  InterruptMeter interrupts_;
  std::set<std::string> detached_names_;
  std::uint32_t divisor_ = 1;
  std::uint32_t launcher_ = 0;  // the id of the command's process until its exec, which is a fork of ours
  std::uint64_t delivered_ = 0;
  std::uint64_t copied_bytes_ = 0;
  std::uint64_t lost_ = 0;
};

}  // namespace

std::unique_ptr<Engine> make_perf_engine(const Order& order) {
  if (order.target.pids() == nullptr) kernel::require_cpu_events();
  kernel::raise_memory_lock_limit();
  if (order.target.cgroup_fd() < 0 || kernel::has_events_for_cgroup_v2()) return std::make_unique<PerfEngine>(order);
  order.target.replace_cgroup_by_members();
  auto engine = std::make_unique<PerfEngine>(order);
  engine->collection().notices.emplace_back(
      "This machine has perf_event on cgroup v1, so the cgroup's present processes and their children are sampled, "
      "wherever they move. The BPF engine follows the cgroup itself.");
  return engine;
}

}  // namespace skewless::collect
