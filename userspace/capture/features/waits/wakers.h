// Telling who or what ended a wait, from the kernel frames of the wake-up.
#pragma once

#include <span>

#include "core/base/id_map.h"
#include "core/pipeline/recorder.h"

namespace skewless::capture {

class WakerKinds {
 public:
  explicit WakerKinds(const pipeline::Recorder& recorder) : recorder_(recorder) {}

  // `thread` only if the task that ran did it by itself. A kernel thread that completes I/O is the disk or the network.
  recording::WakerKind of(std::span<const Address> frames);

 private:
  const pipeline::Recorder& recorder_;
  IdMap<Address, unsigned> clues_;
};

}  // namespace skewless::capture
