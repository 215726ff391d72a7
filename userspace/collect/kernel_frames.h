#pragma once

#include <span>
#include <string>

#include "base/id_map.h"
#include "kernel/sampler.h"

namespace skewless::collect {

// A kernel stack that is taken on a tracepoint begins with our program and the tracepoint's own frames, whose number
// differs between kernels. They are no part of what was sampled.
class TracepointTrimmer {
 public:
  // `first_kept` tells the innermost function that belongs to the sample.
  TracepointTrimmer(kernel::Sampler& sampler, bool (*first_kept)(std::string_view function))
      : sampler_(sampler), first_kept_(first_kept) {}

  // All of `frames`, if no such function is near their top.
  std::span<const Address> trim(std::span<const Address> frames);

 private:
  kernel::Sampler& sampler_;
  bool (*first_kept_)(std::string_view);
  IdMap<Address, bool> is_first_kept_;
};

}  // namespace skewless::collect
