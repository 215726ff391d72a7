#include "capture/collect/kernel_frames.h"

namespace skewless::collect {

std::optional<std::size_t> TracepointTrimmer::find(std::span<const Address> frames) {
  constexpr std::size_t kMostTracepointFrames = 16;
  for (std::size_t i = 0; i < std::min(frames.size(), kMostTracepointFrames); ++i) {
    const auto [known, added] = boundaries_.try_emplace(frames[i]);
    if (added) known.value() = is_boundary_(sampler_.name_kernel_address(frames[i]));
    if (known->second) return i;
  }
  return std::nullopt;
}

}  // namespace skewless::collect
