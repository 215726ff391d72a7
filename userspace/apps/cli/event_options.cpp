// The options of `record` that choose what is sampled.
#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "apps/cli/capture_options.h"
#include "apps/cli/option_values.h"
#include "apps/cli/suggest.h"
#include "capture/features/events/event_spec.h"

namespace skewless::cli {
namespace values {
namespace {

constexpr std::uint64_t kDefaultHeapInterval = 512 * kKiB;
// A probe traps for every call anyway, so more samples add little, and a leak shows in a shorter watch.
constexpr std::uint64_t kDefaultAttachedInterval = 16 * kKiB;

std::uint64_t heap_interval(const std::string& text) { return size_within(text, 1, kGiB); }

// A list, as in perf. A path and a C++ function may hold commas themselves.
std::vector<std::string> event_names(const std::string& text) {
  std::vector<std::string> names =
      text.find('/') == std::string::npos ? items(text) : std::vector{path(boost::trim_copy(text))};
  if (std::ranges::count(names, "") > 0)
    fail_usage("'{}' is not a list of events. Write it like page-faults,syscalls.", text);
  return names;
}

void check_event(const std::string& name, std::uint64_t period) {
  try {
    if (name != recording::kCpuClockEvent) capture::find_event(name, period);
  } catch (const capture::UnknownEvent& unknown) {
    fail_usage("{}{} {}", unknown.what(), did_you_mean(unknown.typed, unknown.candidates), unknown.remedy);
  }
}

}  // namespace
}  // namespace values

void describe_event_options(po::options_description& options) {
  using namespace values;
  // clang-format off
  options.add_options()
    ("event,e", many<event_names>("EVENT"), "sample this instead of CPU time, or beside it with -e cpu-clock; see 'skewless events'")
    ("count,c", one<count>("N"), "sample one in N occurrences of each such event")
    ("heap", "sample allocations, and follow their frees")
    ("heap-interval", one<heap_interval>("SIZE"), "the mean number of bytes between two sampled allocations (default: 512K; 16K for the native heap of a running process)");
  // clang-format on
}

void read_event_options(const Arguments& arguments, bool attaches, capture::Settings& settings) {
  using namespace values;
  for (const std::string& name : all_listed<event_names>(arguments, "event"))
    if (std::ranges::count(settings.events, name) == 0) settings.events.push_back(name);
  settings.event_count = given<count>(arguments, "count").value_or(0);
  for (const std::string& name : settings.events) check_event(name, settings.event_count);
  check_needs(arguments, "record", "count", settings.has_other_events(),
              "an event other than cpu-clock, whose rate is -F");

  if (arguments.has("heap")) {
    const auto interval = given<heap_interval>(arguments, "heap-interval");
    settings.heap_interval = interval.value_or(attaches ? kDefaultAttachedInterval : kDefaultHeapInterval);
    settings.managed_interval = interval.value_or(kDefaultHeapInterval);
    if (arguments.has("max-overhead")) settings.probe_overhead_percent = settings.max_overhead_percent;
    if (attaches) settings.max_overhead_percent = settings.probe_overhead_percent;
  }
  check_needs(arguments, "record", "heap-interval", arguments.has("heap"), "--heap");
  check_needs(arguments, "record", "frequency", settings.samples_cpu_time(),
              "-e cpu-clock, since other events are sampled by their count, -c");
  for (const char* option : {"clock", "per-task", "off-cpu", "requests"})
    check_needs(arguments, "record", option, settings.samples_cpu_time(), "-e cpu-clock beside the other events");
}

}  // namespace skewless::cli
