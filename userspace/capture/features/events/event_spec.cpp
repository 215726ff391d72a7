#include "capture/features/events/event_spec.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "capture/features/events/tracefs.h"
#include "capture/kernel/perf_event.h"
#include "capture/kernel/requirements.h"
#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/base/user.h"
#include "core/recording/records.h"

namespace skewless::capture {
namespace {

using EventKind = EventSpec::Kind;

// The periods are primes, and give a busy CPU about a thousand samples a second.
constexpr std::uint64_t kFrequentPeriod = 2'000'003;
constexpr std::uint64_t kRarePeriod = 20'011;
// With less, a counter of cycles would overflow again within its own interrupt.
constexpr std::uint64_t kShortestHardwarePeriod = 1000;

constexpr NamedEvent software(const char* name, const char* alias, perf_sw_ids config, const char* description) {
  return {name, alias, EventKind::software, PERF_TYPE_SOFTWARE, config, 1, description};
}

constexpr NamedEvent hardware(const char* name, const char* alias, perf_hw_id config, std::uint64_t period,
                              const char* description) {
  return {name, alias, EventKind::counter, PERF_TYPE_HARDWARE, config, period, description};
}

constexpr std::array kNamedEvents{
    software("page-faults", "faults", PERF_COUNT_SW_PAGE_FAULTS, "page faults, as at the first touch of memory"),
    software("minor-faults", nullptr, PERF_COUNT_SW_PAGE_FAULTS_MIN, "page faults that needed no disk"),
    software("major-faults", nullptr, PERF_COUNT_SW_PAGE_FAULTS_MAJ, "page faults that waited for a disk"),
    software("context-switches", "cs", PERF_COUNT_SW_CONTEXT_SWITCHES, "a thread leaves its CPU"),
    software("cpu-migrations", "migrations", PERF_COUNT_SW_CPU_MIGRATIONS, "a thread resumes on another CPU"),
    NamedEvent{"syscalls", nullptr, EventKind::syscalls, 0, 0, 1, "system calls, with the call's name as the leaf"},
    hardware("cycles", "cpu-cycles", PERF_COUNT_HW_CPU_CYCLES, kFrequentPeriod, "CPU cycles"),
    hardware("ref-cycles", nullptr, PERF_COUNT_HW_REF_CPU_CYCLES, kFrequentPeriod, "cycles at a fixed frequency"),
    hardware("instructions", nullptr, PERF_COUNT_HW_INSTRUCTIONS, kFrequentPeriod, "retired instructions"),
    hardware("cache-references", nullptr, PERF_COUNT_HW_CACHE_REFERENCES, kRarePeriod, "uses of the last cache"),
    hardware("cache-misses", nullptr, PERF_COUNT_HW_CACHE_MISSES, kRarePeriod, "misses of the last cache"),
    hardware("branches", "branch-instructions", PERF_COUNT_HW_BRANCH_INSTRUCTIONS, kFrequentPeriod, "retired branches"),
    hardware("branch-misses", nullptr, PERF_COUNT_HW_BRANCH_MISSES, kRarePeriod, "mispredicted branches"),
};

constexpr const char* kEventSources = "/sys/bus/event_source/devices";
constexpr const char* kSeeTheList = "'skewless events' lists them.";

const NamedEvent* find_named(std::string_view name) {
  const auto* found = std::ranges::find_if(kNamedEvents, [&](const NamedEvent& event) {
    return name == event.name || (event.alias != nullptr && name == event.alias);
  });
  return found == kNamedEvents.end() ? nullptr : found;
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored))
    names.push_back(entry.path().filename());
  return names;
}

// x86-64 calls the source "cpu" or "cpu_core". Elsewhere it has the processor's name, and lists its CPUs.
bool has_hardware_counters() {
  return std::ranges::any_of(names_in(kEventSources), [](const std::string& name) {
    return name == "cpu" || read_file(fmt::format("{}/{}/cpus", kEventSources, name)).has_value();
  });
}

// What perf and async-profiler call an event, and skewless has in another form.
constexpr std::pair<std::string_view, const char*> kOtherNames[] = {
    {"task-clock", "-e cpu-clock"},    {"cpu", "-e cpu-clock"}, {"wall", "--off-cpu"}, {"off-cpu", "--off-cpu"},
    {recording::kHeapEvent, "--heap"}, {"alloc", "--heap"},     {"malloc", "--heap"},  {"nativemem", "--heap"},
};

[[noreturn]] void fail_unknown(const std::string& name) {
  for (const auto& [other, option] : kOtherNames)
    if (name == other) fail_usage("there is no event '{}'. Use {}.", name, option);
  std::vector<std::string> names{std::string(recording::kCpuClockEvent)};
  for (const NamedEvent& event : kNamedEvents) names.emplace_back(event.name);
  throw UnknownEvent(fmt::format("there is no event '{}'.", name), name, std::move(names), kSeeTheList);
}

// SOURCE/config=NUMBER/, as perf writes it.
EventSpec raw_counter(const std::string& name) {
  const std::string source = name.substr(0, name.find('/'));
  std::string_view number = std::string_view(name).substr(source.size());
  const bool is_framed = take_prefix(number, {"/config="}) && number.ends_with('/');
  const int base = take_prefix(number, {"0x"}) ? 16 : 10;
  const auto config = parse_number<std::uint64_t>(number.substr(0, number.size() - 1), base);
  if (!is_framed || !config)
    fail_usage("'{}' is not an event. Write a function as PATH:SYMBOL, and a counter as SOURCE/config=NUMBER/.", name);
  const int type = event_source_type(source);
  if (type < 0)
    throw UnknownEvent(fmt::format("this machine has no source of events called '{}'.", source), source,
                       names_in(kEventSources), fmt::format("{} lists them.", kEventSources));
  EventSpec event{
      .kind = EventKind::counter, .period = kRarePeriod, .type = static_cast<std::uint32_t>(type), .config = *config};
  // The kernel does not hold back a clock whose handler takes longer than its period.
  if (event.type == PERF_TYPE_SOFTWARE && event.config <= PERF_COUNT_SW_TASK_CLOCK)
    fail_usage("'{}' is a clock. Use -e cpu-clock, with -F.", name);
  if (event.type == PERF_TYPE_TRACEPOINT || source.ends_with("probe"))
    fail_usage("'{}' is not a counter. Write a tracepoint as GROUP:NAME, and a function as PATH:SYMBOL.", name);
  return event;
}

EventSpec tracepoint(const std::string& name) {
  const std::string group = name.substr(0, name.find(':'));
  if (const NamedEvent* named = find_named(group);
      (named != nullptr && named->kind != EventKind::syscalls) || group == recording::kCpuClockEvent)
    fail_usage("'{}' has a modifier, and events take none. Use -e {}.", name, group);
  // A sample would wait for the ring's lock within the wait for that same lock.
  if (group == "lock") fail("cannot sample {}: taking a sample takes a lock itself. For waits, use --off-cpu.", name);
  const Tracefs tracefs;
  if (const auto id = tracefs.id_of(name))
    return {.kind = EventKind::tracepoint, .type = PERF_TYPE_TRACEPOINT, .config = *id};
  std::vector<std::string> names = tracefs.names();
  const bool is_group =
      std::ranges::any_of(names, [&](const std::string& known) { return known.starts_with(group + ":"); });
  throw UnknownEvent(
      fmt::format("this kernel has no tracepoint '{}'.", name), name, std::move(names),
      is_group ? fmt::format("'skewless events {}:' lists that group.", group)
               : fmt::format("'skewless events' lists the groups; a function needs a path, as in ./{}.", name));
}

void require_uprobes(std::string_view what) {
  if (event_source_type("uprobe") < 0)
    fail("cannot sample {}: this kernel has no uprobes. Use one with CONFIG_UPROBE_EVENTS.", what);
}

EventSpec calls(const std::string& name) {
  require_uprobes(name);
  const std::size_t colon = name.find(':');
  const ActAs as_user(invoking_user());
  return {.kind = EventKind::calls, .sites = find_probe_sites(name.substr(0, colon), name.substr(colon + 1))};
}

EventSpec parse_event(const std::string& name) {
  if (const NamedEvent* named = find_named(name))
    return {.kind = named->kind, .period = named->period, .type = named->type, .config = named->config};
  const std::size_t slash = name.find('/');
  const std::size_t colon = name.find(':');
  if (colon != std::string::npos) return slash < colon ? calls(name) : tracepoint(name);
  if (slash != std::string::npos) return raw_counter(name);
  fail_unknown(name);
}

}  // namespace

std::span<const NamedEvent> named_events() { return kNamedEvents; }

int event_source_type(const std::string& name) {
  return parse_number<int>(read_line(fmt::format("{}/{}/type", kEventSources, name)).value_or("")).value_or(-1);
}

std::string why_no_counter(std::uint32_t type, std::uint64_t config) {
  if (type == PERF_TYPE_HARDWARE && !has_hardware_counters())
    return "this machine has no hardware counters, like most virtual machines";
  if (kernel::open_event(kernel::sampled_event(type, config, kFrequentPeriod), -1, kernel::online_cpus().front()))
    return {};
  if (errno == ENOENT || errno == ENODEV) return "this machine does not count it";
  if (errno == EOPNOTSUPP || errno == EINVAL) return "this machine cannot interrupt when it has counted";
  return reason(errno);
}

EventSpec find_event(const std::string& name, std::uint64_t period) {
  EventSpec event = parse_event(name);
  event.name = name;
  if (period != 0) event.period = period;
  if (event.kind != EventKind::counter) return event;
  if (event.type != PERF_TYPE_SOFTWARE && event.period < kShortestHardwarePeriod)
    fail_usage("-c {} would leave a CPU no time between the interrupts of {}. Give {} or more.", period, name,
               kShortestHardwarePeriod);
  if (const std::string cause = why_no_counter(event.type, event.config); !cause.empty())
    fail("cannot sample {}: {}. {}", name, cause,
         cause == reason(EACCES) ? "Run with sudo." : "Leave -e out to sample CPU time.");
  return event;
}

EventSpec heap_event(const std::string& library) {
  require_uprobes("the heap");
  if (library.empty()) return {.name = std::string(recording::kHeapEvent), .kind = EventKind::heap};
  return {.name = std::string(recording::kHeapEvent),
          .kind = EventKind::heap,
          .sites = find_probe_sites(library, "skewless_heap_allocated"),
          .releases = find_probe_sites(library, "skewless_heap_changed")};
}

}  // namespace skewless::capture
