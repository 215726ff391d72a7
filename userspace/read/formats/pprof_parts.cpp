#include "read/formats/pprof_parts.h"

#include <algorithm>
#include <map>
#include <span>

#include "read/formats/pprof_writer.h"
#include "read/profile/namesakes.h"

namespace skewless::formats {
namespace {

struct ProcessStack {
  std::string_view process;
  profile::StackId stack = 0;
  std::uint64_t periods = 0;
};

// Neighbours share most of their frames, so a part holds few that another has too.
std::vector<ProcessStack> stacks_by_process(const profile::Profile& profile, bool waiting) {
  std::map<std::pair<std::string_view, profile::StackId>, std::uint64_t> periods;
  for (const profile::Tally& tally : profile.tallies)
    if (tally.waiting == waiting)
      periods[{profile.processes[profile.threads[tally.thread].process].name, tally.stack}] += tally.periods;
  std::vector<ProcessStack> stacks;
  stacks.reserve(periods.size());
  for (const auto& [key, count] : periods) stacks.push_back({key.first, key.second, count});
  return stacks;
}

std::string encode_part(const profile::Profile& profile, std::span<const std::string> names,
                        std::span<const ProcessStack> stacks, bool waiting, const PartLimits& limits) {
  std::string bytes;
  PprofWriter writer(profile, names, [&](std::string_view more) { bytes += more; });
  // These are the types by which Pyroscope knows its own agents' profiles.
  if (waiting) {
    writer.set_types({{"off_cpu", "nanoseconds"}}, {"", ""});
  } else {
    writer.set_types({{"samples", "count"}, {"cpu", "nanoseconds"}}, {"cpu", "nanoseconds"});
  }
  writer.set_time(limits.start_unix, std::max<Nanos>(limits.end_unix - limits.start_unix, 1));
  for (const auto& [process, stack, periods] : stacks) {
    std::vector<std::uint64_t> locations = writer.locations_of(stack);
    if (locations.size() >= limits.frames) {
      locations.resize(limits.frames - 2);
      locations.push_back(writer.location_called("[incomplete: depth_limit]"));
    }
    locations.push_back(writer.location_called(std::string(process)));
    const std::uint64_t time = periods * static_cast<std::uint64_t>(profile.period());
    writer.add_sample(locations, waiting ? std::vector{time} : std::vector{periods, time}, {});
  }
  writer.finish();
  return bytes;
}

}  // namespace

void write_pprof_parts(const profile::Profile& profile, const PartLimits& limits,
                       const std::function<void(const PprofPart&)>& take) {
  const std::vector<std::string> names = profile::lasting_names(profile);
  for (const bool waiting : {false, true}) {
    const std::vector<ProcessStack> all = stacks_by_process(profile, waiting);
    PartLimits own = limits;
    std::size_t count = limits.samples;
    for (std::span<const ProcessStack> rest = all; !rest.empty();) {
      count = std::min(count, rest.size());
      // A server takes profiles of one series and one millisecond for replicas, and keeps only one.
      own.end_unix = count == rest.size() ? limits.end_unix : own.start_unix + kMillisecond;
      const std::string plain = encode_part(profile, names, rest.first(count), waiting, own);
      if (plain.size() > limits.bytes && count > 1) {
        count /= 2;
        continue;
      }
      PprofPart part{.waiting = waiting, .plain_bytes = plain.size()};
      gzip([&](std::string_view more) { part.gzipped += more; }, [&](const Sink& sink) { sink(plain); });
      take(part);
      rest = rest.subspan(count);
      own.start_unix = own.end_unix;
      if (plain.size() < limits.bytes / 2) count = std::min(2 * count, limits.samples);
    }
  }
}

}  // namespace skewless::formats
