#include "capture/collect/events.h"

#include <algorithm>
#include <numeric>

#include "capture/kernel/syscall_names.h"
#include "core/base/clock.h"

namespace skewless::collect {
namespace {

// The gap between samples doubles with each of these, so the queue's limit is not reached while a table is built.
constexpr std::size_t kHeldBytesPerDoubling = 3 * kMiB;
constexpr std::size_t kDoublingsSpared = 3;
// About what a probe costs where the kernel has to step over the instruction.
constexpr Nanos kProbeTrap = kMicrosecond;

bool is_outside_tracepoint(std::string_view function) {
  return !function.starts_with("perf_trace_") && !function.starts_with("do_perf_trace_") &&
         !function.starts_with("__traceiter_") && !function.starts_with("perf_syscall_");
}

}  // namespace

kernel::EventSettings event_settings(const Settings& settings) {
  kernel::EventSettings found{.heap_interval = settings.heap_interval};
  for (const std::string& name : settings.events)
    if (name != recording::kCpuClockEvent) found.events.push_back(kernel::find_event(name, settings.event_count));
  if (settings.heap_interval != 0) found.events.push_back(kernel::heap_event(settings.heap_library));
  if (found.events.size() > SKL_MAX_EVENTS)
    fail_usage("{} events are too many. Give at most {}.", found.events.size(), SKL_MAX_EVENTS);
  // Together they take the part of a CPU that slows it by the whole limit.
  found.share = settings.overhead_percent_each() / (100 + settings.max_overhead_percent);
  return found;
}

std::string name_kernel_frame(kernel::Sampler& sampler, Address address) {
  const bool is_syscall = address < SKL_SYSCALL_32_BIT + SKL_SYSCALL_NUMBERS && sampler.event_programs().has_syscalls();
  return is_syscall ? kernel::syscall_name(address) : sampler.name_kernel_address(address);
}

Events::Events(kernel::Sampler& sampler, Collection& parts)
    : programs_(sampler.event_programs()),
      parts_(parts),
      cpu_count_(sampler.cpu_count()),
      trimmer_(sampler, is_outside_tracepoint) {
  recording::Capture& description = parts.description;
  for (const kernel::EventSpec& event : programs_.events()) {
    description.events.push_back(event.name);
    description.event_periods.push_back(event.period);
    accounts_.push_back({.last_numbers = std::vector<std::uint32_t>(sampler.state_count())});
  }
  const std::vector<std::string>& names = parts.settings.events;
  const auto place = std::ranges::find(names, recording::kCpuClockEvent) - names.begin();
  description.cpu_clock_place = parts.settings.samples_cpu_time() ? static_cast<std::int32_t>(place) : -1;
  description.heap_interval = parts.settings.heap_interval;
}

void Events::start(const kernel::TaskEvents& tasks) {
  programs_.attach();
  for (const auto& [cpu, buffer] : tasks.fds()) start_cpu(cpu, buffer);
  running_since_ = now();
}

void Events::start_cpu(int cpu, int buffer) {
  if (parts_.settings.samples_on(cpu)) programs_.start_cpu(cpu, buffer);
}

void Events::tell_of_costly_probes() {
  for (std::size_t index = 0; index < accounts_.size(); ++index) {
    const kernel::EventSpec& event = programs_.events()[index];
    if (event.kind != kernel::EventSpec::Kind::calls && event.kind != kernel::EventSpec::Kind::heap) continue;
    const double rate = static_cast<double>(std::ranges::max(programs_.occurred_by_cpu(index))) / to_seconds(time_run_);
    if (rate * to_seconds(kProbeTrap) <= programs_.share()) continue;
    parts_.tell(
        fmt::format("The probe of {} was hit {:.0f} times a second on one CPU. Each hit traps, sampled or not, which "
                    "may have cost more than --max-overhead. {}",
                    event.name, rate,
                    event.kind == kernel::EventSpec::Kind::heap ? "Raise --heap-interval."
                                                                : "Probe a function that is called less often."));
  }
}

void Events::detach() {
  if (!running_since_) return;
  time_run_ += now() - *std::exchange(running_since_, std::nullopt);
  tell_of_costly_probes();
  for (const std::string& name : programs_.detach())
    parts_.tell(fmt::format(
        "{} had to share a hardware counter, and was counted for only part of the time. Record fewer at once.", name));
}

void Events::add(const skl_sample& sample) {
  Account& account = accounts_.at(sample.event - 1U);
  account.sent += sample.number - std::exchange(account.last_numbers.at(sample.record.cpu), sample.number);
  ++account.held;
}

void Events::record(const process::Thread& thread, const skl_sample& sample, recording::Sample finished,
                    StackView stack) {
  const std::size_t index = sample.event - 1U;
  --accounts_[index].held;
  finished.event = sample.event;
  finished.cpu = static_cast<std::uint32_t>(sample.record.cpu % cpu_count_);
  finished.periods = sample.periods;
  const kernel::EventSpec::Kind kind = programs_.events()[index].kind;
  if (kind == kernel::EventSpec::Kind::tracepoint) stack.kernel = trimmer_.trim(stack.kernel);
  if (kind == kernel::EventSpec::Kind::heap && stack.kernel.size() == 2) {
    finished.block = stack.kernel[0];
    finished.bytes = stack.kernel[1];
    stack.kernel = {};
  }
  parts_.recorder.add_sample(finished, thread, stack, finished.time);
}

void Events::add_release(const skl_heap_release& release) {
  const auto time = static_cast<Nanos>(release.record.time);
  const auto& thread =
      parts_.tracker.sampled_thread(static_cast<Pid>(release.pid), static_cast<Pid>(release.tid), time);
  parts_.recorder.add(
      recording::HeapRelease{parts_.recorder.refer_to(*thread->process), time, release.block, release.bytes});
}

void Events::note_loss(recording::LossKind kind, Nanos since, Nanos until, std::uint64_t count, std::size_t event) {
  if (count != 0) parts_.recorder.add(recording::Loss{kind, since, until, count, static_cast<std::uint32_t>(event)});
}

void Events::note_losses(Nanos since, Nanos until, std::size_t held_bytes) {
  using enum recording::LossKind;
  if (accounts_.empty()) return;
  programs_.set_backlog(
      static_cast<std::uint32_t>(std::max(held_bytes / kHeldBytesPerDoubling, kDoublingsSpared) - kDoublingsSpared));
  for (std::size_t index = 0; index < accounts_.size(); ++index) {
    const kernel::EventTotals totals = programs_.totals(index);
    const kernel::EventTotals before = std::exchange(accounts_[index].noted, totals);
    note_loss(ring_full, since, until, totals.ring_full - before.ring_full, index + 1);
    note_loss(no_walk_state, since, until, totals.no_state - before.no_state, index + 1);
  }
  for (const auto& [event, count] : programs_.skipped())
    note_loss(events_skipped, since, until, count - std::exchange(skipped_[event], count), event);
  const std::uint64_t releases = programs_.releases_lost();
  note_loss(heap_releases, since, until, releases - std::exchange(releases_lost_, releases), accounts_.size());
}

void Events::end_segment(Nanos time) {
  for (std::size_t index = 0; index < accounts_.size(); ++index) {
    Account& account = accounts_[index];
    // While the programs run, some of the samples that they have taken belong to the next segment.
    const std::uint64_t taken = running_since_
                                    ? account.sent - account.held + account.noted.ring_full + account.noted.no_state
                                    : programs_.totals(index).taken;
    const std::vector<std::uint64_t> by_cpu = programs_.occurred_by_cpu(index);
    const std::uint64_t occurred = std::reduce(by_cpu.begin(), by_cpu.end());
    parts_.recorder.add(recording::EventCount{static_cast<std::uint32_t>(index + 1), time,
                                              taken - std::exchange(account.taken, taken),
                                              occurred - std::exchange(account.occurred, occurred)});
  }
}

std::uint64_t Events::lost() const {
  std::uint64_t lost = 0;
  for (const Account& account : accounts_) lost += account.noted.ring_full + account.noted.no_state;
  return lost;
}

}  // namespace skewless::collect
