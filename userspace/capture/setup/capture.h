// Choosing the engine for a capture, and its features.
#pragma once

#include "capture/features/markers/collector.h"
#include "capture/runtimes/jit_flags/jit_setup.h"
#include "capture/sources/settings.h"
#include "capture/sources/target.h"
#include "core/pipeline/collector.h"

namespace skewless::capture {

// Throws if the machine cannot sample this way.
void check_requirements(const Settings& settings);
// Whether a capture will use BPF, unless the kernel then rejects the programs.
bool expects_bpf(const Settings& settings);

// Loads everything and arms nothing. The target, `markers` and `jit` (which may be null) must outlive the result.
std::unique_ptr<pipeline::Collector> load(const Settings& settings, Target& target, markers::Collector& markers,
                                          runtimes::JitSetup* jit);

}  // namespace skewless::capture
