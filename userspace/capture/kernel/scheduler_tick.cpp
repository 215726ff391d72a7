#include "capture/kernel/scheduler_tick.h"

#include <cctype>
#include <ctime>

#include "capture/kernel/requirements.h"
#include "core/base/clock.h"
#include "core/base/files.h"

namespace skewless::kernel {
namespace {

Nanos resolution_of(clockid_t clock) {
  timespec step{};
  clock_getres(clock, &step);
  return to_nanos(step);
}

}  // namespace

Nanos tick_length() { return resolution_of(CLOCK_MONOTONIC_COARSE); }

std::uint32_t tick_frequency() { return static_cast<std::uint32_t>((kSecond + tick_length() / 2) / tick_length()); }

void require_tick(std::uint32_t hertz) {
  if (resolution_of(CLOCK_MONOTONIC) != 1)
    fail("cannot sample within the tick: this kernel runs without high-resolution timers. Use --clock timer.");
  if (hertz > tick_frequency())
    fail_usage("cannot sample at {} Hz within the tick, which comes {} times a second. Lower -F, or use --clock timer.",
               hertz, tick_frequency());
}

std::vector<int> cpus_without_tick() {
  // Empty or "(null)" where there are none.
  const std::string list = read_file("/sys/devices/system/cpu/nohz_full").value_or("");
  return list.empty() || std::isdigit(static_cast<unsigned char>(list[0])) == 0 ? std::vector<int>()
                                                                                : parse_cpu_list(list);
}

}  // namespace skewless::kernel
