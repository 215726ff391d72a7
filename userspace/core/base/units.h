#pragma once

#include <cstdint>

namespace skewless {

using Nanos = std::int64_t;        // a duration, or a time on CLOCK_MONOTONIC
using Address = std::uint64_t;     // in a process, or in the kernel
using FileOffset = std::uint64_t;  // bytes from the start of a file
using ElfAddress = std::uint64_t;  // as an ELF file's symbols and DWARF count, before loading
using Pid = std::int32_t;          // a process or thread, as our PID namespace sees it

inline constexpr Nanos kMicrosecond = 1000;
inline constexpr Nanos kMillisecond = 1000 * kMicrosecond;
inline constexpr Nanos kSecond = 1000 * kMillisecond;

inline constexpr std::uint64_t kKiB = 1024;
inline constexpr std::uint64_t kMiB = 1024 * kKiB;
inline constexpr std::uint64_t kGiB = 1024 * kMiB;

constexpr double to_seconds(Nanos time) { return static_cast<double>(time) / kSecond; }
constexpr double to_milliseconds(Nanos time) { return static_cast<double>(time) / kMillisecond; }
constexpr double to_microseconds(Nanos time) { return static_cast<double>(time) / kMicrosecond; }
constexpr Nanos from_seconds(double seconds) { return static_cast<Nanos>(seconds * kSecond); }

}  // namespace skewless
