#include <fmt/chrono.h>
#include <sys/sysinfo.h>

#include <boost/algorithm/string/trim.hpp>
#include <cmath>

#include "apps/overhead/formats.h"
#include "core/base/files.h"
#include "core/base/system.h"
#include "core/base/text.h"

namespace skewless::overhead {
namespace {

std::string setting_in(const char* path, const std::string& label = "") {
  return printable(boost::trim_copy_if(read_line(path, label).value_or(""), boost::is_any_of(" \t:")));
}

void write_machine(JsonWriter& json) {
  const utsname system = this_machine();
  json.key("machine").object([&] {
    json.field("host", printable(system.nodename));
    json.field("architecture", printable(system.machine));
    json.field("cpu_model", setting_in("/proc/cpuinfo", "model name"));
    json.field("cpu_count", get_nprocs());
    json.field("cpu_governor", setting_in("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"));
    json.field("clock_source", setting_in("/sys/devices/system/clocksource/clocksource0/current_clocksource"));
  });
  json.field("kernel", printable(system.release));
}

void write_interval(JsonWriter& json, const char* key, const std::optional<Interval>& interval, const char* unit) {
  if (!interval) return json.field(key, nullptr);
  json.key(key).object([&] {
    json.field(unit, interval->value);
    json.field("low", interval->low);
    json.field("high", interval->high);
    json.field("degrees_of_freedom", interval->degrees_of_freedom);
    json.field("beyond_noise", !interval->includes_zero());
  });
}

template <typename Value>
std::optional<Value> if_set(const Value& value) {
  return value == Value{} ? std::nullopt : std::optional(value);
}

void write_settings(JsonWriter& json, const Plan& plan) {
  json.key("settings").object([&] {
    json.field("runs", if_set(plan.rounds));
    json.field("precision_percent", if_set(plan.rounds == 0 ? plan.precision_percent : 0));
    json.field("max_time_seconds", if_set(to_seconds(plan.max_time)));
    json.field("window_seconds", if_set(plan.pid != 0 ? to_seconds(plan.window) : 0));
    json.field("warmup", plan.warmup_rounds);
    json.field("prepare", if_set(printable(plan.prepare)));
    json.field("score", if_set(printable(plan.score_pattern)));
    json.field("lower_is_better", plan.lower_score_is_better);
  });
}

void write_medians_and_runs(JsonWriter& json, const Finding& finding) {
  const Typical& typical = finding.typical;
  json.key("median").object([&] {
    json.field("wall_seconds", typical.wall_seconds);
    json.field("cpu_seconds", typical.cpu_seconds);
    json.field("cpu_use_percent", typical.cpu_use_percent);
    json.field("score", typical.score);
  });
  json.key("runs").objects(finding.runs, [&](const Run& run) {
    json.field("position", run.position);
    json.field("wall_seconds", to_seconds(run.wall));
    json.field("cpu_seconds", to_seconds(run.cpu));
    json.field("score", run.score);
    json.field("start_ms", to_milliseconds(run.start));
    json.field("finish_ms", to_milliseconds(run.finish));
    json.field("profiler_cpu_ms", to_milliseconds(run.profiler_cpu));
    json.field("profiler_memory_bytes", run.profiler_memory_bytes);
    if (!run.estimated_percent) return;
    json.field("estimated_percent", run.estimated_percent);
    json.field("samples", run.samples);
    json.field("samples_lost", run.samples_lost);
  });
}

void write_configuration(JsonWriter& json, const Finding& finding) {
  json.field("name", printable(finding.name));
  write_overheads(json, finding.overheads);
  write_interval(json, "cpu_use", finding.cpu_points, "points");
  json.field("estimated_percent", finding.typical.estimated_percent);
  json.key("profiler").object([&] {
    json.field("start_ms", finding.typical.start_ms);
    json.field("finish_ms", finding.typical.finish_ms);
    json.field("cpu_ms", finding.typical.profiler_cpu_ms);
    json.field("memory_bytes", std::llround(finding.typical.profiler_memory_bytes));
  });
  write_medians_and_runs(json, finding);
}

}  // namespace

std::string json_document(const std::function<void(JsonWriter&)>& fill) {
  std::string text;
  JsonWriter json([&](std::string_view bytes) { text += bytes; });
  json.object([&] { fill(json); });
  return text + "\n";
}

void write_overheads(JsonWriter& json, const Overheads& overheads) {
  for (const Measure measure : kMeasures)
    write_interval(json, name_of(measure), overhead_in(overheads, measure), "percent");
}

std::string as_json(const Summary& summary) {
  constexpr std::array kEndings{"runs", "precision", "max-time", "interrupted", "failed"};
  return json_document([&](JsonWriter& json) {
    json.field("format", kResultFormat);
    json.field("version", kResultVersion);
    json.field("skewless", SKEWLESS_VERSION);
    json.field("date", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))));
    json.key("command").values(summary.plan.command, printable);
    json.field("pid", if_set(summary.plan.pid));
    write_machine(json);
    write_settings(json, summary.plan);
    json.field("rounds", summary.rounds());
    json.field("ended_by", kEndings.at(static_cast<std::size_t>(summary.ending)));
    json.key("warnings").values(summary.warnings, printable);
    json.key("configurations").objects(summary.configurations, [&](const auto& each) {
      write_configuration(json, each);
    });
    json.key("baseline").object([&] { write_medians_and_runs(json, summary.baseline); });
  });
}

}  // namespace skewless::overhead
