#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "core/base/id_map.h"
#include "core/base/units.h"

namespace skewless::capture {

// A kernel stack that is taken on a tracepoint begins with our program and the tracepoint's own frames, whose number
// differs between kernels, and has no bound that we could rely on. They are no part of what was sampled.
class TracepointTrimmer {
 public:
  using NameAddress = std::function<std::string(Address)>;
  using IsBoundary = bool (*)(std::string_view function);

  // `is_boundary` tells the function at which they end.
  TracepointTrimmer(NameAddress name, IsBoundary is_boundary) : name_(std::move(name)), is_boundary_(is_boundary) {}

  // The frames from that function on, and those that follow it. Both give all if it is not there.
  std::span<const Address> trim(std::span<const Address> frames) { return frames.subspan(find(frames).value_or(0)); }
  std::span<const Address> above(std::span<const Address> frames) {
    const auto boundary = find(frames);
    return boundary ? frames.subspan(*boundary + 1) : frames;
  }

 private:
  std::optional<std::size_t> find(std::span<const Address> frames) {
    for (std::size_t i = 0; i < frames.size(); ++i) {
      const auto [known, added] = boundaries_.try_emplace(frames[i]);
      if (added) known.value() = is_boundary_(name_(frames[i]));
      if (known->second) return i;
    }
    return std::nullopt;
  }

  NameAddress name_;
  IsBoundary is_boundary_;
  IdMap<Address, bool> boundaries_;
};

}  // namespace skewless::capture
