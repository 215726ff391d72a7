#include "read/formats/writers.h"

#include <algorithm>
#include <cmath>

#include "read/formats/pprof_writer.h"
#include "read/profile/account_text.h"
#include "read/profile/intervals.h"
#include "read/profile/namesakes.h"

namespace skewless::formats {
namespace {

void add_values(const profile::Profile& profile, profile::ThreadId id, profile::StackId stack,
                const std::vector<std::uint64_t>& values, PprofWriter& writer,
                const std::vector<recording::Label>& of_samples = {}) {
  const profile::Thread& thread = profile.threads[id];
  const profile::Process& process = profile.processes[thread.process];
  std::vector<PprofWriter::Label> labels{
      {"thread", thread.name}, {"process", process.name}, {"tid", "", thread.tid}, {"pid", "", process.pid}};
  for (const recording::Label& own : profile.origins[process.origin].labels) labels.push_back({own.key, own.value});
  for (const recording::Label& own : of_samples) labels.push_back({own.key, own.value});
  std::ranges::move(cgroup_labels(process.cgroup, profile.origins[process.origin].labels), std::back_inserter(labels));
  writer.add_sample(writer.locations_of(stack), values, labels);
}

void add_time(const profile::Profile& profile, const Options& options, PprofWriter& writer) {
  const bool off_cpu = profile.account.capture.off_cpu;
  std::vector<PprofWriter::ValueType> types{{"samples", "count"}, {"cpu", "nanoseconds"}};
  if (off_cpu) types.push_back({"wall", "nanoseconds"});
  writer.set_types(types, {"cpu", "nanoseconds"});
  for (const profile::Tally& tally : profile.tallies) {
    profile::Tally left = tally;
    const auto take = [&](std::uint64_t periods, const std::vector<recording::Label>& labels) {
      const std::uint64_t time = periods * static_cast<std::uint64_t>(profile.period());
      const std::uint64_t cost = periods == left.periods ? left.cost_ns : left.cost_ns / left.periods * periods;
      left.periods -= periods;
      left.cost_ns -= cost;
      std::vector<std::uint64_t> values{periods,
                                        tally.waiting ? 0 : time - (options.compensate ? std::min(cost, time) : 0)};
      if (off_cpu) values.push_back(time);
      add_values(profile, tally.thread, tally.stack, values, writer, labels);
    };
    if (const auto* labelled = profile.intervals ? profile.intervals->labelled(tally) : nullptr)
      for (const auto& [labels, periods] : *labelled) take(periods, profile.intervals->labels(labels));
    if (left.periods > 0) take(left.periods, {});
  }
}

void add_occurrences(const profile::Profile& profile, PprofWriter& writer) {
  const PprofWriter::ValueType type{profile.account.event.name, "count"};
  writer.set_types({type}, type);
  for (const profile::Tally& tally : profile.tallies)
    add_values(profile, tally.thread, tally.stack, {tally.periods}, writer);
}

// As Go writes a heap profile. "In use" is at the end, unless the peak or growth is the chosen measure.
void add_heap(const profile::Profile& profile, PprofWriter& writer) {
  using profile::HeapMeasure;
  const HeapMeasure chosen = profile.heap.measure;
  const HeapMeasure in_use = chosen == HeapMeasure::peak || chosen == HeapMeasure::growth ? chosen : HeapMeasure::live;
  const bool is_managed = chosen == HeapMeasure::managed;
  std::vector<PprofWriter::ValueType> types{{"alloc_objects", "count"}, {"alloc_space", "bytes"}};
  if (!is_managed) types.insert(types.end(), {{"inuse_objects", "count"}, {"inuse_space", "bytes"}});
  writer.set_types(types, {"space", "bytes"});
  writer.set_default_type(is_managed || chosen == HeapMeasure::allocated ? "alloc_space" : "inuse_space");
  if (!is_managed) writer.add_comment(fmt::format("in use: {}", description_of(in_use)));
  // What rounding takes from one stack's blocks goes to the next, so that the sums hold.
  const auto rounded_blocks = [](double blocks, double& carried) {
    const double rounded = std::max(std::round(carried += blocks), 0.0);
    carried -= rounded;
    return static_cast<std::uint64_t>(rounded);
  };
  double carried_allocated = 0;
  double carried_in_use = 0;
  for (const profile::HeapTally& tally : profile.heap.tallies) {
    if ((tally.totals[HeapMeasure::managed].bytes != 0) != is_managed) continue;
    const profile::HeapEstimate& all = tally.totals[is_managed ? chosen : HeapMeasure::allocated];
    const profile::HeapEstimate& used = tally.totals[in_use];
    std::vector<std::uint64_t> values{rounded_blocks(all.blocks, carried_allocated), all.bytes,
                                      used.bytes > 0 ? rounded_blocks(used.blocks, carried_in_use) : 0, used.bytes};
    values.resize(types.size());
    add_values(profile, tally.thread, tally.stack, values, writer);
  }
}

}  // namespace

void write_pprof(const profile::Profile& profile, const Options& options, const Sink& sink) {
  gzip(sink, [&](const Sink& compressed) {
    const std::vector<std::string> names = profile::distinct_names(profile.functions);
    PprofWriter writer(profile, names, compressed);
    writer.set_time(profile.account.to_unix(profile.start), profile.end - profile.start);
    for (const profile::AccountLine& line : profile::describe(profile.account))
      writer.add_comment(line.topic + ": " + line.text);
    switch (profile.unit()) {
      case profile::Unit::time: add_time(profile, options, writer); break;
      case profile::Unit::occurrences: add_occurrences(profile, writer); break;
      case profile::Unit::bytes: add_heap(profile, writer); break;
    }
    writer.finish();
  });
}

}  // namespace skewless::formats
