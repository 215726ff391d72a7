#include "capture/features/events/feature.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "capture/features/events/event_programs.h"
#include "capture/features/events/syscall_names.h"
#include "capture/sources/bpf/kernel_frames.h"
#include "core/base/strings.h"

namespace skewless::capture {
namespace {

// The gap between samples doubles with each of these, so the queue's limit is not reached while a table is built.
constexpr std::size_t kHeldBytesPerDoubling = 3 * kMiB;
constexpr std::size_t kDoublingsSpared = 3;
// About what a probe costs where the kernel has to step over the instruction.
constexpr Nanos kProbeTrap = kMicrosecond;

bool is_outside_tracepoint(std::string_view function) {
  return !starts_with_any(function, {"perf_trace_", "do_perf_trace_", "__traceiter_", "perf_syscall_"});
}

// Records the samples, and keeps each event's account.
class Events final : public pipeline::Hooks {
 public:
  Events(const BpfParts& parts, const EventSettings& settings);

  void start(Nanos) override;
  void start_cpu(int cpu, int buffer) override;
  void drained(Nanos since, Nanos until) override;
  void adjust(Nanos time) override { programs_.adjust_counter_periods(time); }
  void end_segment(Nanos time, Nanos) override;
  void stop(Nanos) override { programs_.stop(); }
  void stopped() override;

 private:
  struct Account {
    std::vector<std::uint32_t> last_numbers;  // by state
    std::uint64_t sent = 0;                   // by the kernel's numbers
    std::uint64_t held = 0;
    EventTotals noted;
    // Until the last segment's end.
    std::uint64_t taken = 0;
    std::uint64_t occurred = 0;
  };

  // Each sample is first added, as it leaves the ring, and recorded once its stack is finished.
  void add(const skl_sample& sample);
  void record(FinishedStack& finished);
  void tell_of_costly_probes();

  const BpfParts parts_;
  pipeline::Recorder& recorder_ = parts_.pipeline.recorder;
  EventPrograms programs_;
  TracepointTrimmer trimmer_{recorder_.name_kernel_address, is_outside_tracepoint};
  std::vector<Account> accounts_;
  std::map<std::uint32_t, std::uint64_t> skipped_;
  std::uint64_t releases_lost_ = 0;
  std::optional<Nanos> running_since_;
  Nanos time_run_ = 0;  // before that
};

Events::Events(const BpfParts& parts, const EventSettings& settings)
    : parts_(parts), programs_(parts.sampler.object(), settings) {
  recording::Capture& description = parts.pipeline.description;
  for (const EventSpec& event : programs_.events()) {
    description.events.push_back(event.name);
    description.event_periods.push_back(event.period);
    accounts_.push_back({.last_numbers = std::vector<std::uint32_t>(parts.sampler.state_count())});
  }
  const std::vector<std::string>& names = parts.settings.events;
  const auto place = std::ranges::find(names, recording::kCpuClockEvent) - names.begin();
  description.cpu_clock_place = parts.settings.samples_cpu_time() ? static_cast<std::int32_t>(place) : -1;

  parts.ring.on<skl_sample>(SKL_RECORD_SAMPLE, [this](const skl_sample& sample) { add(sample); });
  parts.ring.on_stack(SKL_RECORD_SAMPLE, [this](FinishedStack& finished) { record(finished); });
  // A system call's number stands in the place of a kernel frame.
  if (programs_.has_syscalls())
    recorder_.name_kernel_address = [others = recorder_.name_kernel_address](Address address) {
      return address < SKL_SYSCALL_32_BIT + SKL_SYSCALL_NUMBERS ? syscall_name(address) : others(address);
    };
}

void Events::start(Nanos) {
  programs_.attach();
  for (const auto& [cpu, buffer] : parts_.tasks.fds()) start_cpu(cpu, buffer);
  running_since_ = now();
}

void Events::start_cpu(int cpu, int buffer) {
  if (parts_.settings.samples_on(cpu)) programs_.start_cpu(cpu, buffer);
}

void Events::tell_of_costly_probes() {
  for (std::size_t index = 0; index < accounts_.size(); ++index) {
    const EventSpec& event = programs_.events()[index];
    if (event.sites.offsets.empty()) continue;
    const double rate = static_cast<double>(std::ranges::max(programs_.occurred_by_cpu(index))) / to_seconds(time_run_);
    if (rate * to_seconds(kProbeTrap) <= programs_.share()) continue;
    parts_.pipeline.tell(
        fmt::format("The probe of {} was hit {:.0f} times a second on one CPU. Each hit traps, sampled or not, which "
                    "may have cost more than --max-overhead. {}",
                    event.name, rate,
                    event.kind == EventSpec::Kind::heap ? "Raise --heap-interval."
                                                        : "Probe a function that is called less often."));
  }
}

void Events::stopped() {
  time_run_ += now() - std::exchange(running_since_, std::nullopt).value();
  tell_of_costly_probes();
  for (const std::string& name : programs_.detach())
    parts_.pipeline.tell(fmt::format(
        "{} had to share a hardware counter, and was counted for only part of the time. Record fewer at once.", name));
}

void Events::add(const skl_sample& sample) {
  if (sample.event == 0) return;
  Account& account = accounts_.at(sample.event - 1U);
  account.sent += sample.number - std::exchange(account.last_numbers.at(sample.record.state), sample.number);
  ++account.held;
}

void Events::record(FinishedStack& finished) {
  auto& [thread, header, sample, stack] = finished;
  if (header.event == 0) return;
  const std::size_t index = header.event - 1U;
  --accounts_[index].held;
  sample.event = header.event;
  sample.cpu = static_cast<std::uint32_t>(header.record.state % parts_.sampler.cpu_count());
  if (programs_.events()[index].kind == EventSpec::Kind::tracepoint) stack.kernel = trimmer_.trim(stack.kernel);
  recorder_.add_sample(sample, *thread, stack, sample.time);
}

void Events::drained(Nanos since, Nanos until) {
  using enum recording::LossKind;
  const std::size_t doublings = parts_.pipeline.waiting.bytes() / kHeldBytesPerDoubling;
  programs_.set_backlog(static_cast<std::uint32_t>(std::max(doublings, kDoublingsSpared) - kDoublingsSpared));
  const auto count = static_cast<std::uint32_t>(accounts_.size());
  for (std::uint32_t index = 0; index < count; ++index) {
    const EventTotals totals = programs_.totals(index);
    const EventTotals before = std::exchange(accounts_[index].noted, totals);
    recorder_.add_loss({ring_full, since, until, totals.ring_full - before.ring_full, index + 1});
    recorder_.add_loss({no_walk_state, since, until, totals.no_state - before.no_state, index + 1});
  }
  for (const auto& [event, skipped] : programs_.skipped())
    recorder_.add_loss({events_skipped, since, until, skipped - std::exchange(skipped_[event], skipped), event});
  const std::uint64_t releases = programs_.releases_lost();
  if (releases != 0 && releases_lost_ == 0 && parts_.settings.is_windowed)
    parts_.pipeline.tell_for_good(
        "Some frees were lost, and their blocks seem live from then on. Raise --buffer-size.");
  recorder_.add_loss({heap_releases, since, until, releases - std::exchange(releases_lost_, releases), count});
}

void Events::end_segment(Nanos time, Nanos) {
  for (std::size_t index = 0; index < accounts_.size(); ++index) {
    Account& account = accounts_[index];
    // While the programs run, some of the samples that they have taken belong to the next segment.
    const std::uint64_t taken = running_since_
                                    ? account.sent - account.held + account.noted.ring_full + account.noted.no_state
                                    : programs_.totals(index).taken;
    const std::vector<std::uint64_t> by_cpu = programs_.occurred_by_cpu(index);
    const std::uint64_t occurred = std::reduce(by_cpu.begin(), by_cpu.end());
    recorder_.add(recording::EventCount{static_cast<std::uint32_t>(index + 1), time,
                                        taken - std::exchange(account.taken, taken),
                                        occurred - std::exchange(account.occurred, occurred)});
  }
}

}  // namespace

std::vector<EventSpec> find_events(const Settings& settings) {
  std::vector<EventSpec> events;
  for (const std::string& name : settings.events)
    if (name != recording::kCpuClockEvent) events.push_back(find_event(name, settings.event_count));
  return events;
}

BpfFeature event_feature(const Settings& settings, std::vector<EventSpec> events) {
  if (events.size() > SKL_MAX_EVENTS)
    fail_usage("{} events are too many. Give at most {}.", events.size(), SKL_MAX_EVENTS);
  // Together they take the part of a CPU that slows it by the whole limit.
  const double share = settings.overhead_percent_each() / (100 + settings.max_overhead_percent);
  const EventSettings chosen{std::move(events), share, settings.heap_interval, settings.managed_interval};
  return {
      [chosen](sampler_bpf& bpf, std::size_t cpu_count) { return EventPrograms::configure(bpf, chosen, cpu_count); },
      [chosen](const BpfParts& parts) { parts.pipeline.add(std::make_unique<Events>(parts, chosen)); }};
}

}  // namespace skewless::capture
