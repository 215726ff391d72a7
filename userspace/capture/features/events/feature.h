// -e: samples of events other than the CPU clock.
#pragma once

#include "capture/features/events/event_spec.h"
#include "capture/sources/bpf/bpf_engine.h"

namespace skewless::capture {

// Those that the settings name, without the CPU clock. Throws if the machine lacks one.
std::vector<EventSpec> find_events(const Settings& settings);

// An event's number is its index here, plus 1.
BpfFeature event_feature(const Settings& settings, std::vector<EventSpec> events);

}  // namespace skewless::capture
