// The collector's copy of the stacks that the kernel remembers. See bpf/walk/reuse.h.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <vector>

#include "abi/ring.h"
#include "core/base/units.h"

namespace skewless::capture {

class KnownStacks {
 public:
  // All the user frames of a sample that sent these. Call it for each sample, in the ring's order. The result lasts
  // until the next call.
  std::span<const Address> complete(const skl_sample& sample, std::span<const Address> sent) {
    if ((sample.flags & SKL_SAMPLE_KNOWN) == 0) return sent;
    const std::size_t number = sample.record.state * SKL_KNOWN_STACKS + sample.tid % SKL_KNOWN_STACKS;
    if (number >= stacks_.size()) stacks_.resize(number + 1);
    if (!stacks_[number]) stacks_[number] = std::make_unique<Frames>();
    const auto frames = std::span(*stacks_[number]).last(sent.size() + sample.shared_frames);
    std::ranges::copy(sent, frames.begin());
    return frames;
  }

 private:
  using Frames = std::array<Address, SKL_MAX_FRAMES>;  // the root last
  std::vector<std::unique_ptr<Frames>> stacks_;
};

}  // namespace skewless::capture
