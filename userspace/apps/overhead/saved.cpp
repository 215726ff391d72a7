#include "apps/overhead/saved.h"

#include <rapidjson/document.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>

#include <cmath>

#include "apps/overhead/formats.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/recording/writer.h"
#include "read/import/perf_data.h"
#include "read/profile/load.h"

namespace skewless::overhead {
namespace {

using rapidjson::Value;

constexpr std::size_t kLargestResult = 64 * kMiB;
constexpr std::size_t kMostConfigurations = 1000;
constexpr double kLargestPercent = 1e60;  // its fourth power must be finite
// One recording cannot show how far its calibration is off. `tools/bench estimate` holds the estimate to this margin.
constexpr double kEstimateMargin = 0.25;
constexpr double kManyDegreesOfFreedom = 1000;

[[noreturn]] void fail_damaged(const std::string& path, const std::string& fault) {
  fail("cannot read {}: {}. Write it again with 'skewless overhead -o'.", path, fault);
}

const Value& member_of(const Value& object, const char* key) {
  static const Value missing;
  return object.IsObject() && object.HasMember(key) ? object[key] : missing;
}

std::string text_of(const Value& value) {
  if (value.IsString()) return {value.GetString(), value.GetStringLength()};
  if (value.IsBool()) return value.GetBool() ? "yes" : "no";
  return value.IsNumber() ? fmt::format("{}", value.GetDouble()) : "none";
}

Interval read_interval(const Value& value, const std::string& path) {
  const auto number = [&](const char* key) {
    const Value& found = member_of(value, key);
    if (!found.IsNumber() || std::abs(found.GetDouble()) > kLargestPercent)
      fail_damaged(path, fmt::format("a measure has no usable \"{}\"", key));
    return found.GetDouble();
  };
  const Interval interval{number("percent"), number("low"), number("high"), number("degrees_of_freedom")};
  if (interval.low > interval.high || interval.degrees_of_freedom < 1)
    fail_damaged(path, "a measure is not an interval");
  return interval;
}

SavedConfiguration read_configuration(const Value& value, const std::string& path) {
  if (!member_of(value, "name").IsString()) fail_damaged(path, "a configuration has no name");
  SavedConfiguration configuration{.name = text_of(value["name"])};
  for (const Measure measure : kMeasures)
    if (const Value& interval = member_of(value, name_of(measure)); !interval.IsNull())
      configuration.overheads[measure] = read_interval(interval, path);
  if (const Value& profiler = member_of(value, "profiler"); profiler.IsObject())
    for (const auto& cost : profiler.GetObject())
      if (cost.value.IsNumber()) configuration.costs["profiler_" + text_of(cost.name)] = cost.value.GetDouble();
  return configuration;
}

std::map<std::string, std::string> read_circumstances(const Value& result) {
  std::map<std::string, std::string> circumstances;
  for (const char* key : {"skewless", "kernel"}) circumstances[key] = text_of(member_of(result, key));
  for (const char* key : {"machine", "settings"})
    if (const Value& group = member_of(result, key); group.IsObject())
      for (const auto& each : group.GetObject()) circumstances[text_of(each.name)] = text_of(each.value);
  std::vector<std::string> words;
  if (const Value& command = member_of(result, "command"); command.IsArray())
    for (const Value& word : command.GetArray()) words.push_back(text_of(word));
  circumstances["target"] = words.empty() ? "pid " + text_of(member_of(result, "pid")) : shell_words(words);
  return circumstances;
}

Saved load_result(const std::string& path, const std::string& bytes) {
  rapidjson::MemoryStream memory(bytes.data(), bytes.size());
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> input(memory);
  rapidjson::Document result;
  if (result.ParseStream<rapidjson::kParseIterativeFlag, rapidjson::AutoUTF<unsigned>>(input).HasParseError())
    fail(
        "cannot read {}: it is neither a recording nor JSON (at byte {}: {}) Give a .skl file, or the .json of "
        "'skewless overhead -o'.",
        path, result.GetErrorOffset(), rapidjson::GetParseError_En(result.GetParseError()));
  const Value& version = member_of(result, "version");
  if (text_of(member_of(result, "format")) != kResultFormat || !version.IsNumber())
    fail("cannot read {}: it is not a result of 'skewless overhead'. Give such a result, or a .skl recording.", path);
  if (version.GetDouble() > kResultVersion)
    fail("cannot read {}: it has format version {}, and this skewless reads up to {}. Use a newer skewless.", path,
         text_of(version), kResultVersion);
  const Value& configurations = member_of(result, "configurations");
  if (!configurations.IsArray() || configurations.Empty() || configurations.Size() > kMostConfigurations)
    fail_damaged(path, fmt::format("it must have 1 to {} configurations", kMostConfigurations));

  Saved saved{.path = path, .circumstances = read_circumstances(result)};
  for (const Value& each : configurations.GetArray()) saved.configurations.push_back(read_configuration(each, path));
  return saved;
}

Saved load_estimate(const Fd& file, const std::string& path) {
  const profile::Account account = profile::load(file.get(), path, {.timeline = false, .command_lines = true}).account;
  const recording::Capture& capture = account.capture;
  const profile::Overhead& overhead = account.overhead;
  if (!capture.imported_from.empty())
    fail(
        "cannot compare {}: it was imported from {}, whose cost is not known. Measure perf with 'skewless overhead "
        "--against'.",
        path, capture.imported_from);
  if (account.samples.recorded == 0)
    fail("cannot compare {}: it has no samples, and so no estimate of their cost. Record a busier program.", path);

  SavedConfiguration configuration{
      .name = own_configuration_name(capture.frequency, name_of(capture.unwind), capture.clock),
      .costs = {{"per_sample_us", overhead.per_sample_us},
                {"interrupt_us", overhead.interrupt_us},
                {"stack_walk_us", overhead.stack_walk_us},
                {"profiler_cpu_ms", to_milliseconds(overhead.collector_cpu)},
                {"profiler_memory_bytes", static_cast<double>(overhead.collector_memory_bytes)}}};
  const double percent = overhead.estimated_percent;
  configuration.overheads[Measure::cpu] = {percent, percent * (1 - kEstimateMargin), percent * (1 + kEstimateMargin),
                                           kManyDegreesOfFreedom};
  Saved saved{.path = path,
              .is_estimate = true,
              .circumstances = {{"skewless", capture.version},
                                {"kernel", capture.kernel},
                                {"host", capture.host},
                                {"cpu_model", capture.cpu_model},
                                {"cpu_count", std::to_string(capture.cpu_count)},
                                {"target", capture.target},
                                {"frequency", std::to_string(capture.frequency)},
                                {"unwind", std::string(name_of(capture.unwind))},
                                {"clock", std::string(name_of(capture.clock))},
                                {"off_cpu", capture.off_cpu ? "yes" : "no"},
                                {"per_task", capture.per_task ? "yes" : "no"}},
              .configurations = {configuration},
              .warnings = account.warnings};
  if (capture.interrupt_cost == 0 && capture.clock == recording::Clock::timer)
    saved.warnings.push_back(path + " has no calibration of the timer interrupt, so its estimate is too low.");
  return saved;
}

}  // namespace

Fd open_saved(const std::string& path) {
  Fd file = open_regular(path);
  if (!file)
    fail("cannot open {}: {}. Give a .skl recording, or the .json of 'skewless overhead -o'.", path, reason(errno));
  return file;
}

Saved load_saved(const Fd& file, const std::string& path) {
  // Only the header's first bytes, since a newer recording differs in the rest and is best refused by its reader.
  const std::string magic = recording::file_header().substr(0, 4);
  if (read_at(file.get(), 0, magic.size()) == magic) return load_estimate(file, path);
  if (importing::is_perf_data(file.get()))
    fail("cannot compare {}: a perf.data does not tell what it cost. Measure perf with 'skewless overhead --against'.",
         path);
  const std::uint64_t size = file_size(file.get());
  if (size > kLargestResult)
    fail("cannot read {}: it is no recording, and a result has at most {} MiB.", path, kLargestResult / kMiB);
  return load_result(path, read_at(file.get(), 0, size));
}

}  // namespace skewless::overhead
