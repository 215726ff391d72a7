// The thread spins on the clock and notes each gap in it. The gaps that recur with our period are our interrupts.
#include "capture/kernel/interrupt_cost.h"

#include <bpf/bpf.h>
#include <sched.h>

#include <algorithm>
#include <array>

#include "capture/kernel/perf_event.h"
#include "core/base/clock.h"

namespace skewless::kernel {
namespace {

// A shorter period may be throttled, and a longer one gives too few interrupts in the time. The longest is out of step
// with whole milliseconds, so that neither the scheduler's tick nor a hypervisor's is taken for ours.
constexpr Nanos kShortestCalibrationPeriod = 50 * kMicrosecond;
constexpr Nanos kLongestCalibrationPeriod = 229 * kMicrosecond;
constexpr int kInterruptsWatched = 9;
constexpr int kCalibrationAttempts = 3;
constexpr std::size_t kFewestInterrupts = 5;
constexpr std::size_t kMostGaps = 256;
constexpr Nanos kJitter = 10 * kMicrosecond;

Fd load_empty_program() {
  const std::array<bpf_insn, 2> return_zero{{{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}}};
  return Fd(
      bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "skl_empty", "GPL", return_zero.data(), return_zero.size(), nullptr));
}

// Keeps the calling thread on one CPU. A clock that followed the thread instead would take 15 to 30 ms to open: the
// machine's first such event waits for an RCU grace period.
class StayOnCpu {
 public:
  explicit StayOnCpu(int cpu = sched_getcpu()) {
    cpu_set_t only{};
    CPU_SET(static_cast<std::size_t>(cpu), &only);
    pinned_ = sched_getaffinity(0, sizeof before_, &before_) == 0 &&
              CPU_ISSET(static_cast<std::size_t>(cpu), &before_) && sched_setaffinity(0, sizeof only, &only) == 0;
  }
  StayOnCpu(const StayOnCpu&) = delete;
  ~StayOnCpu() {
    if (pinned_) sched_setaffinity(0, sizeof before_, &before_);
  }

 private:
  cpu_set_t before_{};
  bool pinned_ = false;
};

Fd start_calibration_clock(const Fd& program, Nanos period) {
  perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE, .size = sizeof attributes, .config = PERF_COUNT_SW_CPU_CLOCK};
  attributes.sample_period = static_cast<std::uint64_t>(period);
  Fd clock = open_event(attributes, -1, sched_getcpu());
  return clock && ioctl(clock.get(), PERF_EVENT_IOC_SET_BPF, program.get()) == 0 ? std::move(clock) : Fd();
}

// Tens of nanoseconds through the vDSO, but a microsecond or more where the clock is a device.
Nanos cost_of_reading_clock() {
  Nanos least = kSecond;
  for (int round = 0; round < 8; ++round) {
    const Nanos start = now();
    for (int read = 1; read < 8; ++read) now();
    least = std::min(least, (now() - start) / 8);
  }
  return least;
}

std::span<const ClockGap> watch_for_gaps(std::span<ClockGap> room, Nanos duration) {
  const Nanos reading = cost_of_reading_clock();
  const Nanos shortest = 2 * reading + 300;
  std::size_t count = 0;
  Nanos previous = now();
  for (const Nanos end = previous + duration; previous < end && count < room.size();) {
    const Nanos time = now();
    if (time - previous > shortest) room[count++] = {previous, time - previous - reading};
    previous = time;
  }
  return room.first(count);
}

// The first interrupts are cold, and others meet the scheduler's tick or a hypervisor's, so up to half are too long.
Nanos typical_gap_in_step(std::span<const ClockGap> gaps, Nanos first, Nanos period) {
  std::array<Nanos, kInterruptsWatched> longest{};
  for (const ClockGap& gap : gaps) {
    const Nanos since = gap.start - first + kJitter;
    const auto step = static_cast<std::size_t>(since / period);
    if (since >= 0 && since % period < 2 * kJitter && step < longest.size())
      longest[step] = std::max(longest[step], gap.length);
  }
  std::ranges::sort(longest);
  const std::span<const Nanos> found(std::ranges::upper_bound(longest, 0), longest.end());
  return found.size() < kFewestInterrupts ? 0 : found[found.size() / 3];
}

}  // namespace

// On a busy host, short gaps are so many that some are in step with any period. Ours are the longest that are.
Nanos typical_periodic_gap(std::span<const ClockGap> gaps, Nanos period) {
  Nanos typical = 0;
  for (const ClockGap& first : gaps) typical = std::max(typical, typical_gap_in_step(gaps, first.start, period));
  return typical;
}

Nanos measure_interrupt_cost(std::uint32_t frequency, const std::function<Fd(Nanos period)>& start_clock) {
  if (frequency == 0) return 0;
  const Nanos period = std::clamp(kSecond / frequency, kShortestCalibrationPeriod, kLongestCalibrationPeriod);
  std::array<ClockGap, kMostGaps> room{};
  const StayOnCpu pinned;
  for (int attempt = 0; attempt < kCalibrationAttempts; ++attempt) {
    const Fd clock = start_clock(period);
    if (!clock) return 0;
    if (const Nanos cost = typical_periodic_gap(watch_for_gaps(room, kInterruptsWatched * period), period); cost > 0)
      return cost;
  }
  return 0;
}

Nanos measure_interrupt_cost(std::uint32_t frequency, int cpu) {
  const Fd program = load_empty_program();
  if (!program) return 0;
  const StayOnCpu moved(cpu >= 0 ? cpu : sched_getcpu());
  return measure_interrupt_cost(frequency, [&](Nanos period) { return start_calibration_clock(program, period); });
}

}  // namespace skewless::kernel
