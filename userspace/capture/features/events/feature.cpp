#include "capture/features/events/feature.h"

#include <seccomp.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "capture/features/events/event_programs.h"
#include "capture/sources/bpf/kernel_frames.h"
#include "core/base/strings.h"

namespace skewless::capture {
namespace {

// The gap between samples doubles with each of these, so the queue's limit is not reached while a table is built.
constexpr std::size_t kHeldBytesPerDoubling = 3 * kMiB;
constexpr std::size_t kDoublingsSpared = 3;

// For a number as bpf/abi/events.h sends it. One that libseccomp does not know is "syscall_NUMBER".
std::string syscall_name(std::uint64_t number) {
  if (number >= SKL_SYSCALL_32_BIT) return fmt::format("syscall_32_bit_{}", number - SKL_SYSCALL_32_BIT);
  const std::unique_ptr<char, void (*)(void*)> name(
      seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, static_cast<int>(number)), std::free);
  return name ? name.get() : fmt::format("syscall_{}", number);
}

bool is_outside_tracepoint(std::string_view function) {
  return !starts_with_any(function, {"perf_trace_", "do_perf_trace_", "__traceiter_", "perf_syscall_"});
}

// Records the samples, and keeps each event's account.
class Events final : public pipeline::Hooks {
 public:
  Events(const BpfParts& parts, const EventSettings& settings) : parts_(parts), programs_(parts, settings) {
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
    if (std::ranges::count(settings.events, EventSpec::Kind::syscalls, &EventSpec::kind) != 0)
      recorder_.name_kernel_address = [others = recorder_.name_kernel_address](Address address) {
        return address < SKL_SYSCALL_32_BIT + SKL_SYSCALL_NUMBERS ? syscall_name(address) : others(address);
      };
    parts.pipeline.add(programs_);
  }

  void drained(Nanos since, Nanos until) override {
    using enum recording::LossKind;
    const std::size_t doublings = parts_.pipeline.waiting.bytes() / kHeldBytesPerDoubling;
    programs_.set_backlog(static_cast<std::uint32_t>(std::max(doublings, kDoublingsSpared) - kDoublingsSpared));
    const auto count = static_cast<std::uint32_t>(accounts_.size());
    for (std::uint32_t index = 0; index < count; ++index) {
      const skl_event_counters totals = programs_.totals(index);
      const skl_event_counters before = std::exchange(accounts_[index].noted, totals);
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

  void end_segment(Nanos time, Nanos) override {
    for (std::size_t index = 0; index < accounts_.size(); ++index) {
      Account& account = accounts_[index];
      // While the programs run, some of the samples that they have taken belong to the next segment.
      const std::uint64_t taken = programs_.is_running()
                                      ? account.sent - account.held + account.noted.ring_full + account.noted.no_state
                                      : programs_.totals(index).taken;
      const std::vector<std::uint64_t> by_cpu = programs_.occurred_by_cpu(index);
      const std::uint64_t occurred = std::reduce(by_cpu.begin(), by_cpu.end());
      recorder_.add(recording::EventCount{static_cast<std::uint32_t>(index + 1), time,
                                          taken - std::exchange(account.taken, taken),
                                          occurred - std::exchange(account.occurred, occurred)});
    }
  }

 private:
  struct Account {
    std::vector<std::uint32_t> last_numbers;  // by state
    std::uint64_t sent = 0;                   // by the kernel's numbers
    std::uint64_t held = 0;
    skl_event_counters noted{};
    // Until the last segment's end.
    std::uint64_t taken = 0;
    std::uint64_t occurred = 0;
  };

  // Each sample is first added, as it leaves the ring, and recorded once its stack is finished.
  void add(const skl_sample& sample) {
    if (sample.event == 0) return;
    Account& account = accounts_.at(sample.event - 1U);
    account.sent += sample.number - std::exchange(account.last_numbers.at(sample.record.state), sample.number);
    ++account.held;
  }

  void record(FinishedStack& finished) {
    auto& [thread, header, sample, stack] = finished;
    if (header.event == 0) return;
    const std::size_t index = header.event - 1U;
    --accounts_[index].held;
    sample.event = header.event;
    sample.cpu = static_cast<std::uint32_t>(header.record.state % parts_.sampler.cpu_count());
    if (programs_.events()[index].kind == EventSpec::Kind::tracepoint) stack.kernel = trimmer_.trim(stack.kernel);
    recorder_.add_sample(sample, *thread, stack, sample.time);
  }

  const BpfParts parts_;
  pipeline::Recorder& recorder_ = parts_.pipeline.recorder;
  EventPrograms programs_;
  TracepointTrimmer trimmer_{recorder_.name_kernel_address, is_outside_tracepoint};
  std::vector<Account> accounts_;
  std::map<std::uint32_t, std::uint64_t> skipped_;
  std::uint64_t releases_lost_ = 0;
};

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
