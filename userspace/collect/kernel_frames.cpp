#include "collect/kernel_frames.h"

namespace skewless::collect {

std::span<const Address> TracepointTrimmer::trim(std::span<const Address> frames) {
  constexpr std::size_t kMostTracepointFrames = 8;
  for (std::size_t i = 0; i < std::min(frames.size(), kMostTracepointFrames); ++i) {
    const auto [known, added] = is_first_kept_.try_emplace(frames[i]);
    if (added) known.value() = first_kept_(sampler_.name_kernel_address(frames[i]));
    if (known->second) return frames.subspan(i);
  }
  return frames;
}

}  // namespace skewless::collect
