#include "export/pprof.h"

#include <algorithm>

#include "export/pprof_writer.h"
#include "profile/account_text.h"

namespace skewless::exporting {
namespace {

void add_tally(const profile::Profile& profile, const profile::Tally& tally, const Options& options,
               PprofWriter& writer) {
  const recording::Capture& capture = profile.account.capture;
  const std::uint64_t time = tally.periods * static_cast<std::uint64_t>(profile.period());
  const std::uint64_t cost = options.compensate ? std::min(tally.cost_ns, time) : 0;
  std::vector<std::uint64_t> values{tally.periods, tally.waiting ? 0 : time - cost};
  if (capture.off_cpu) values.push_back(time);

  const profile::Thread& thread = profile.threads[tally.thread];
  const profile::Process& process = profile.processes[thread.process];
  std::vector<PprofWriter::Label> labels{
      {"thread", thread.name}, {"process", process.name}, {"tid", "", thread.tid}, {"pid", "", process.pid}};
  for (const recording::Label& own : capture.labels) labels.push_back({own.key, own.value});
  writer.add_sample(writer.locations_of(tally.stack), values, labels);
}

}  // namespace

void write_pprof(const profile::Profile& profile, const Options& options, const Sink& sink) {
  const recording::Capture& capture = profile.account.capture;
  std::vector<PprofWriter::ValueType> types{{"samples", "count"}, {"cpu", "nanoseconds"}};
  if (capture.off_cpu) types.push_back({"wall", "nanoseconds"});
  gzip(sink, [&](const Sink& compressed) {
    PprofWriter writer(profile, compressed);
    writer.set_types(types, {"cpu", "nanoseconds"});
    writer.set_time(capture.start_unix + (profile.start - capture.start), profile.end - profile.start);
    for (const profile::AccountLine& line : profile::describe(profile.account))
      writer.add_comment(line.topic + ": " + line.text);
    for (const profile::Tally& tally : profile.tallies) add_tally(profile, tally, options, writer);
    writer.finish();
  });
}

}  // namespace skewless::exporting
