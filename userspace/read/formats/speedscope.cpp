#include "read/formats/writers.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <span>

#include "core/base/json_writer.h"
#include "read/analysis/call_tree.h"

namespace skewless::formats {
namespace {

// Samples in a row that have one stack.
struct SampleRun {
  analysis::CallId call = 0;
  std::uint64_t periods = 0;
};

std::vector<SampleRun> runs_of(const profile::Profile& profile, const analysis::CallTree& tree,
                               profile::ThreadId thread) {
  std::vector<SampleRun> runs;
  const auto add = [&](profile::StackId stack, std::uint64_t periods) {
    const analysis::CallId call = tree.call_of(stack);
    if (runs.empty() || runs.back().call != call) runs.push_back({call});
    runs.back().periods += periods;
  };
  profile.timeline.weighted_samples(thread, [&](const profile::TimedSample& sample) {
    add(sample.stack, sample.periods * profile.account.event.per_sample);
  });
  for (const profile::Tally& tally :
       profile.unit() == profile::Unit::bytes ? profile.tallies : std::span<const profile::Tally>())
    if (tally.thread == thread) add(tally.stack, tally.periods);
  return runs;
}

void write_sampled_thread(JsonWriter& json, const profile::Profile& profile, const analysis::CallTree& tree,
                          profile::ThreadId id) {
  const profile::Thread& thread = profile.threads[id];
  const bool is_time = profile.unit() == profile::Unit::time;
  const auto weight = [&](std::uint64_t periods) {
    return !is_time ? static_cast<double>(periods) : to_milliseconds(static_cast<Nanos>(periods) * profile.period());
  };
  const std::vector<SampleRun> runs = runs_of(profile, tree, id);
  json.field("type", "sampled");
  json.field("name", fmt::format("{} ({})", thread.name, thread.tid));
  json.field("unit", is_time ? "milliseconds" : profile.unit() == profile::Unit::bytes ? "bytes" : "none");
  json.field("startValue", 0);
  json.field("endValue", weight(thread.periods));
  json.key("samples").array([&] {
    std::vector<profile::FunctionId> path;
    std::string text;
    for (const SampleRun& run : runs) {
      for (analysis::CallId call = run.call; call != 0; call = tree.calls()[call].caller)
        path.push_back(tree.calls()[call].function);
      constexpr std::size_t kLongestId = 11;  // with its comma
      text.resize(std::max(text.size(), kLongestId * path.size() + 1));
      char* end = text.data();
      for (; !path.empty(); path.pop_back()) {
        *end++ = ',';
        end = std::to_chars(end, end + kLongestId, path.back()).ptr;
      }
      text.front() = '[';
      *end++ = ']';
      json.written({text.data(), end});
    }
  });
  json.key("weights").values(runs, [&](const SampleRun& run) { return weight(run.periods); });
}

}  // namespace

void write_speedscope(const profile::Profile& profile, const Sink& sink) {
  const analysis::CallTree tree(profile);
  std::vector<profile::ThreadId> threads;
  for (profile::ThreadId id = 0; id < profile.threads.size(); ++id)
    if (profile.threads[id].periods > 0) threads.push_back(id);
  // speedscope opens the first.
  std::ranges::stable_sort(threads, std::greater{}, [&](profile::ThreadId id) {
    return profile.unit() == profile::Unit::time ? profile.threads[id].running_periods : profile.threads[id].periods;
  });

  JsonWriter json(sink);
  json.object([&] {
    json.field("$schema", "https://www.speedscope.app/file-format-schema.json");
    json.field("exporter", "skewless@" SKEWLESS_VERSION);
    json.field("name", profile.account.capture.target);
    json.key("shared").object([&] {
      json.key("frames").objects(profile.functions, [&](const profile::Function& function) {
        json.field("name", function.shown());
        const std::string& file = function.file != 0 ? profile.files[function.file] : function.library;
        if (!file.empty()) json.field("file", file);
        if (function.line != 0) json.field("line", function.line);
      });
    });
    json.key("profiles").objects(threads, [&](profile::ThreadId id) { write_sampled_thread(json, profile, tree, id); });
  });
}

}  // namespace skewless::formats
