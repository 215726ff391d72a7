#include "read/formats/pprof_parts.h"

#include <algorithm>
#include <map>
#include <span>

#include "read/formats/pprof_writer.h"
#include "read/profile/namesakes.h"

namespace skewless::formats {
namespace {

using SeriesLabels = std::map<std::string_view, std::vector<PprofWriter::Label>>;  // by the cgroup's path
constexpr std::string_view kOtherCgroups = "[other]";

SeriesLabels labels_of_busiest_cgroups(const profile::Profile& profile, const PartLimits& limits) {
  std::map<std::string_view, std::pair<std::uint64_t, Cgroup>> by_path;
  for (const profile::Thread& thread : profile.threads) {
    const Cgroup& cgroup = profile.processes[thread.process].cgroup;
    by_path.try_emplace(cgroup.path, 0, cgroup).first->second.first += thread.running_periods;
  }
  std::vector<std::pair<std::uint64_t, std::string_view>> busiest;
  busiest.reserve(by_path.size());
  for (const auto& [path, entry] : by_path) busiest.emplace_back(entry.first, path);
  std::ranges::sort(busiest, std::greater{});
  busiest.resize(std::min(busiest.size(), limits.cgroups));
  by_path[kOtherCgroups].second.path = kOtherCgroups;
  busiest.emplace_back(0, kOtherCgroups);
  SeriesLabels series;
  for (const auto& [periods, path] : busiest) {
    std::vector<PprofWriter::Label>& labels = series[path];
    for (const PprofWriter::Label& label : cgroup_labels(by_path[path].second, profile.account.capture.labels))
      if (labels.size() < limits.labels && label.text.size() <= limits.label_bytes) labels.push_back(label);
  }
  return series;
}

struct ProcessStack {
  const std::vector<PprofWriter::Label>* labels = nullptr;
  std::string_view process;
  profile::StackId stack = 0;
  std::uint64_t periods = 0;
};

// Neighbours share most of their frames, so a part holds few that another has too.
std::vector<ProcessStack> stacks_by_process(const profile::Profile& profile, const SeriesLabels& series, bool waiting) {
  std::map<std::tuple<std::string_view, std::string_view, profile::StackId>, std::uint64_t> periods;
  for (const profile::Tally& tally : profile.tallies) {
    const profile::Process& process = profile.processes[profile.threads[tally.thread].process];
    const std::string_view path = series.contains(process.cgroup.path) ? process.cgroup.path : kOtherCgroups;
    if (tally.waiting == waiting) periods[{path, process.name, tally.stack}] += tally.periods;
  }
  std::vector<ProcessStack> stacks;
  stacks.reserve(periods.size());
  for (const auto& [key, count] : periods)
    stacks.push_back({&series.at(std::get<0>(key)), std::get<1>(key), std::get<2>(key), count});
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
  for (const auto& [labels, process, stack, periods] : stacks) {
    std::vector<std::uint64_t> locations = writer.locations_of(stack);
    if (locations.size() >= limits.frames) {
      locations.resize(limits.frames - 2);
      locations.push_back(writer.location_called("[incomplete: depth_limit]"));
    }
    locations.push_back(writer.location_called(std::string(process)));
    const std::uint64_t time = periods * static_cast<std::uint64_t>(profile.period());
    writer.add_sample(locations, waiting ? std::vector{time} : std::vector{periods, time}, *labels);
  }
  writer.finish();
  return bytes;
}

}  // namespace

void write_pprof_parts(const profile::Profile& profile, const PartLimits& limits,
                       const std::function<void(const PprofPart&)>& take) {
  const std::vector<std::string> names = profile::lasting_names(profile);
  const SeriesLabels series = labels_of_busiest_cgroups(profile, limits);
  for (const bool waiting : {false, true}) {
    const std::vector<ProcessStack> all = stacks_by_process(profile, series, waiting);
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
