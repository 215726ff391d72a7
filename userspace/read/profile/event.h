// What a recording has sampled, and the unit in which that is counted.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace skewless::profile {

// What the `periods` of a profile are.
enum class Unit : std::uint8_t {
  time,         // periods of the CPU clock
  occurrences,  // of the event
  bytes,        // of the heap
};

struct Event {
  std::uint32_t number = 0;  // as in recording::Sample
  std::string name = "cpu-clock";
  Unit unit = Unit::time;
  std::uint64_t per_sample = 1;  // the units that a sample stands for, unless it was thinned. Of bytes, the mean.
};

enum class HeapMeasure : std::uint8_t {
  allocated,
  peak,     // live when the whole heap was largest
  live,     // not freed when its process or the capture ended
  growth,   // kept by the stacks whose live bytes rise steadily
  managed,  // allocated in the heap of a JVM or of Go, which no other measure has
};
inline constexpr std::array kNativeMeasures{HeapMeasure::allocated, HeapMeasure::peak, HeapMeasure::live};
inline constexpr std::array kHeapMeasures{HeapMeasure::allocated, HeapMeasure::peak, HeapMeasure::live,
                                          HeapMeasure::growth, HeapMeasure::managed};

inline std::string_view name_of(HeapMeasure measure) {
  return std::array{"allocated", "peak", "live", "growth", "managed"}.at(static_cast<std::size_t>(measure));
}

// "live at the peak"
inline std::string_view description_of(HeapMeasure measure) {
  return std::array{"allocated", "live at the peak", "live at the end", "kept by what grows",
                    "allocated by managed code"}
      .at(static_cast<std::size_t>(measure));
}

}  // namespace skewless::profile
