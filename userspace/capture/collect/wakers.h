// Telling who or what ended a wait, from the kernel frames of the wake-up.
#pragma once

#include <span>

#include "capture/kernel/sampler.h"
#include "core/base/id_map.h"
#include "core/recording/records.h"

namespace skewless::collect {

class WakerKinds {
 public:
  explicit WakerKinds(kernel::Sampler& sampler) : sampler_(sampler) {}

  // `thread` only if the task that ran did it by itself. A kernel thread that completes I/O is the disk or the network.
  recording::WakerKind of(std::span<const Address> frames);

 private:
  kernel::Sampler& sampler_;
  IdMap<Address, unsigned> clues_;
};

}  // namespace skewless::collect
