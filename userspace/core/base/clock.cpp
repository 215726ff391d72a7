#include "core/base/clock.h"

#include <sstream>

#include "core/base/files.h"

namespace skewless {
namespace {

std::optional<Nanos> read_clock_offset(const std::string& process) {
  std::istringstream offsets(read_file(fmt::format("/proc/{}/timens_offsets", process)).value_or(""));
  std::string clock;
  Nanos seconds = 0, nanoseconds = 0;
  if (!(offsets >> clock >> seconds >> nanoseconds)) return std::nullopt;
  return seconds * kSecond + nanoseconds;
}

Nanos own_clock_offset() {
  static const Nanos offset = read_clock_offset("self").value_or(0);
  return offset;
}

}  // namespace

Nanos now() { return read_clock(CLOCK_MONOTONIC) - own_clock_offset(); }

Nanos clock_offset_of(Pid pid) { return read_clock_offset(std::to_string(pid)).value_or(own_clock_offset()); }

}  // namespace skewless
