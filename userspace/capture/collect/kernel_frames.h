#pragma once

#include <optional>
#include <span>
#include <string>

#include "capture/kernel/sampler.h"
#include "core/base/id_map.h"

namespace skewless::collect {

// A kernel stack that is taken on a tracepoint begins with our program and the tracepoint's own frames, whose number
// differs between kernels. They are no part of what was sampled.
class TracepointTrimmer {
 public:
  // `is_boundary` tells the function at which they end.
  TracepointTrimmer(kernel::Sampler& sampler, bool (*is_boundary)(std::string_view function))
      : sampler_(sampler), is_boundary_(is_boundary) {}

  // The frames from that function on, and those that follow it. Both give all if it is not near the top.
  std::span<const Address> trim(std::span<const Address> frames) { return frames.subspan(find(frames).value_or(0)); }
  std::span<const Address> above(std::span<const Address> frames) {
    const auto boundary = find(frames);
    return boundary ? frames.subspan(*boundary + 1) : frames;
  }

 private:
  std::optional<std::size_t> find(std::span<const Address> frames);

  kernel::Sampler& sampler_;
  bool (*is_boundary_)(std::string_view);
  IdMap<Address, bool> boundaries_;
};

}  // namespace skewless::collect
