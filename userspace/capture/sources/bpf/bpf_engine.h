// The engine that walks stacks in the kernel, and how a feature joins it.
#pragma once

#include "capture/kernel/sampler.h"
#include "capture/sources/bpf/ring_reader.h"
#include "capture/sources/engine.h"

namespace skewless::capture {

// All of these outlive a feature's hooks.
struct BpfParts {
  const Settings& settings;
  Target& target;
  kernel::Sampler& sampler;
  const kernel::TaskEvents& tasks;
  pipeline::Pipeline& pipeline;
  RingReader& ring;
};

struct BpfFeature {
  kernel::ConfigureFeature configure;  // empty if it has no programs of its own
  // Once the programs are loaded: registers its ring records with the reader, and its hooks with the pipeline.
  std::function<void(const BpfParts&)> join;
};

enum class BpfPrograms : std::uint8_t { all, essential };

// Throws kernel::BpfUnavailable if the kernel will not have the programs.
std::unique_ptr<Engine> make_bpf_engine(const Settings& settings, Target& target, std::span<const BpfFeature> features,
                                        BpfPrograms programs);

}  // namespace skewless::capture
