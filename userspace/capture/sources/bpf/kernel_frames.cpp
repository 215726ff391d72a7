#include "capture/sources/bpf/kernel_frames.h"

namespace skewless::capture {

std::optional<std::size_t> TracepointTrimmer::find(std::span<const Address> frames) {
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const auto [known, added] = boundaries_.try_emplace(frames[i]);
    if (added) known.value() = is_boundary_(name_(frames[i]));
    if (known->second) return i;
  }
  return std::nullopt;
}

}  // namespace skewless::capture
