// What this user may do with perf events, found by trying.
#pragma once

#include <string_view>

namespace skewless::kernel {

// Explains errno, after perf_event_open has failed.
[[noreturn]] void fail_to_open(std::string_view what);

// These throw an Error that names the cause and the remedy. The first is about the user's own processes.
void require_perf_events();
void require_cpu_events();

// False where the perf_event controller is mounted as cgroup v1, as on systems with both versions.
bool has_events_for_cgroup_v2();
bool may_sample_kernel();

}  // namespace skewless::kernel
