#include "capture/kernel/stack_copier.h"

#include <algorithm>
#include <bit>
#include <queue>

#include "capture/kernel/interrupt_cost.h"
#include "capture/kernel/perf_event.h"
#include "capture/kernel/shared_memory.h"
#include "core/unwind/perf_copy.h"

namespace skewless::kernel {
namespace {

// A record takes the whole of its copy's room, however short the stack is.
constexpr std::size_t kFewestCopiesInBuffer = 16;
constexpr std::size_t kSmallestSampleBuffer = 64 * kKiB;
// PERF_FORMAT_LOST, from Linux 6.0.
constexpr __u64 kReadLost = 1 << 4;

struct SampleStart {
  perf_event_header header;
  Pid pid, tid;
  Nanos time;
};

perf_event_attr copying_clock(const CopierSettings& settings) {
  perf_event_attr clock = cpu_clock(settings.period);
  clock.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER;
  if (settings.user_stack == CopierSettings::UserStack::copy) clock.sample_type |= PERF_SAMPLE_STACK_USER;
  clock.sample_regs_user = unwind::perf_register_mask();
  clock.exclude_kernel = clock.exclude_callchain_kernel = settings.in_kernel ? 0 : 1;
  clock.exclude_callchain_user = settings.user_stack == CopierSettings::UserStack::frame_pointers ? 0 : 1;
  clock.read_format = kReadLost;
  if (!open_event(clock, 0, -1)) clock.read_format = 0;
  return clock;
}

struct ClockReading {
  Nanos time = 0;
  std::uint64_t lost = 0;
};

void pass_on(std::uint64_t lost_ever, std::uint64_t& passed_on, Nanos since, StackCopier::Losses& losses) {
  if (lost_ever <= passed_on) return;
  losses.samples += lost_ever - std::exchange(passed_on, lost_ever);
  losses.since = std::min(losses.since, since);
}

}  // namespace

StackCopier::StackCopier(const CopierSettings& settings) : clock_(copying_clock(settings)) {
  // An event on our own thread outlives the targets, and its CPU's time offline.
  perf_event_attr owner = software_event(PERF_COUNT_SW_DUMMY);
  owner.exclude_kernel = 1;
  for (std::size_t bytes = std::max(settings.buffer_bytes, kSmallestSampleBuffer); buffers_.empty(); bytes /= 2) {
    try {
      for (const int cpu : settings.cpus)
        if (auto ring = PerfBuffer::open(owner, 0, cpu, bytes)) buffers_.push_back({std::move(*ring)});
      if (buffers_.empty()) fail("cannot sample: none of the chosen CPUs is online. Choose others.");
    } catch (const MemoryLockLimit&) {
      if (bytes == kSmallestSampleBuffer) throw;
      buffers_.clear();
    }
  }
  if (settings.user_stack == CopierSettings::UserStack::copy)
    clock_.sample_stack_user = static_cast<__u32>(std::min(kLargestStackCopy, buffer_bytes() / kFewestCopiesInBuffer));
}

std::vector<int> StackCopier::fds() const {
  std::vector<int> fds(buffers_.size());
  std::ranges::transform(buffers_, fds.begin(), [](const Buffer& buffer) { return buffer.ring.fd(); });
  return fds;
}

void StackCopier::attach(Scope scope, Nanos period) {
  scope_ = std::move(scope);
  clock_.sample_period = static_cast<__u64>(period);
  for (const Buffer& buffer : buffers_) clocks_.open(clock_, scope_, buffer.ring.cpu(), buffer.ring.fd());
}

void StackCopier::set_enabled(bool enabled) {
  for (const Buffer& buffer : buffers_) {
    if (enabled && scope_.process == 0) keep_ticks_apart(static_cast<Nanos>(clock_.sample_period));
    for (const int clock : clocks_.on_cpu(buffer.ring.cpu())) kernel::set_enabled(clock, enabled);
  }
}

void StackCopier::restart_cpu(int cpu) {
  for (const Buffer& buffer : buffers_)
    if (buffer.ring.cpu() == cpu && scope_.process == 0)
      for (const Fd& clock : clocks_.open(clock_, scope_, cpu, buffer.ring.fd()))
        kernel::set_enabled(clock.get(), true);
}

std::optional<Nanos> StackCopier::next_sample(Buffer& buffer, Nanos time, Losses& losses) {
  for (std::string_view record; !(record = buffer.ring.front()).empty(); buffer.ring.pop(record)) {
    const auto start = layout_of<SampleStart>(record);
    if (start.header.type == PERF_RECORD_SAMPLE) return start.time <= time ? std::optional(start.time) : std::nullopt;
    if (start.header.type == PERF_RECORD_THROTTLE) losses.throttles.push_back(closing_time(record));
    if (start.header.type != PERF_RECORD_LOST) continue;
    buffer.lost_by_records += layout_of<LostRecord>(record).count;
    pass_on(buffer.lost_by_records, buffer.lost_passed_on, buffer.last_sample, losses);
  }
  return std::nullopt;
}

StackCopier::Losses StackCopier::read_until(Nanos time,
                                            const std::function<void(const process::PerfRecord&, int cpu)>& take) {
  Losses losses;
  using Next = std::pair<Nanos, Buffer*>;
  std::priority_queue<Next, std::vector<Next>, std::greater<>> earliest;
  const auto look = [&](Buffer& buffer) {
    if (const auto next = next_sample(buffer, time, losses)) earliest.emplace(*next, &buffer);
  };
  for (Buffer& buffer : buffers_)
    if (buffer.ring.refresh() != 0) look(buffer);
  while (!earliest.empty()) {
    Buffer& buffer = *earliest.top().second;
    earliest.pop();
    const std::string_view record = buffer.ring.front();
    const process::PerfRecord sample = process::decode(clock_, record);
    buffer.last_sample = sample.time;
    // A task outside our PID namespace has no pid here, and nor has one at the very end of its exit.
    if (sample.pid > 0 && sample.tid > 0) take(sample, buffer.ring.cpu());
    buffer.ring.pop(record);
    look(buffer);
  }
  return losses;
}

StackCopier::Losses StackCopier::read_last_losses() {
  Losses losses;
  for (Buffer& buffer : buffers_) {
    std::uint64_t lost = 0;
    for (const int clock : clocks_.on_cpu(buffer.ring.cpu())) lost += read_event<ClockReading>(clock).lost;
    pass_on(lost, buffer.lost_passed_on, buffer.last_sample, losses);
  }
  return losses;
}

Nanos StackCopier::clocked_time() const {
  Nanos time = 0;
  for (const int clock : clocks_.all()) time += read_event<ClockReading>(clock).time;
  return time;
}

Nanos StackCopier::measure_tick_cost(std::size_t stack_bytes, std::uint32_t frequency) const {
  perf_event_attr clock = clock_;
  clock.disabled = 0;
  // It leaves the record room for its other parts in the buffer, which is overwritten, being mapped read-only.
  clock.sample_stack_user = static_cast<__u32>(std::min(stack_bytes, copy_bytes() * 7 / 8) / 8 * 8);
  const std::size_t bytes = static_cast<std::size_t>(getpagesize()) + std::bit_ceil(std::max(copy_bytes(), 4 * kKiB));
  MappedMemory buffer;
  // So that there is as much stack to copy.
  std::array<volatile char, kLargestStackCopy> ballast;
  for (std::size_t at = 0; at < ballast.size(); at += 4 * kKiB) ballast[at] = 0;
  return measure_interrupt_cost(frequency, [&](Nanos period) {
    buffer = {};
    clock.sample_period = static_cast<__u64>(period);
    Fd event = open_event(clock, 0, -1);
    try {
      if (event) buffer = map_shared(event.get(), bytes, PROT_READ);
      return event;
    } catch (const Error&) {
      return Fd();
    }
  });
}

}  // namespace skewless::kernel
