// A profile's time by where and when it was spent. Counts are in periods.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "read/profile/profile.h"

namespace skewless::analysis {

// Gives the name of a process's group: empty if it has none.
using GroupOf = std::function<std::string(const profile::Profile&, const profile::Process&)>;
std::string container_of(const profile::Profile& profile, const profile::Process& process);
std::string unit_of(const profile::Profile& profile, const profile::Process& process);
std::string host_of(const profile::Profile& profile, const profile::Process& process);

struct Group {
  std::string name;
  std::uint64_t periods = 0;
  std::uint64_t running_periods = 0;
};
// The largest comes first.
std::vector<Group> by_group(const profile::Profile& profile, const GroupOf& group_of);
// By the recordings' label, or if none has that key, by the samples' pprof label. Throws if that cannot be told.
std::vector<Group> by_label(const profile::Profile& profile, const std::string& key);

// What ran in a stretch of time.
struct Busiest {
  Nanos start_unix = 0;
  Nanos recorded = 0;
  std::uint64_t periods = 0;
  // Processes of one name and container count as one. All are empty without samples.
  std::string process;
  std::string container;
  std::uint64_t process_periods = 0;
  std::optional<profile::FunctionId> function;
  std::uint64_t function_periods = 0;
};
// For each of the profile's stretches, in order of time.
std::vector<Busiest> by_time(const profile::Profile& profile);

}  // namespace skewless::analysis
