#include "read/import/survey.h"

#include <algorithm>
#include <cmath>

#include "abi/registers.h"
#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/text.h"
#include "read/import/weights.h"

namespace skewless::importing {
namespace {

constexpr double kHighestFrequency = 1e6;
constexpr double kNominalFrequency = 1000;

struct EventTotals {
  std::uint64_t samples = 0;
  std::uint64_t shortest_period = UINT64_MAX;
  std::uint64_t longest_period = 0;
  Nanos first = INT64_MAX;
  Nanos last = 0;

  void add(const EventTotals& more) {
    *this = {samples + more.samples, std::min(shortest_period, more.shortest_period),
             std::max(longest_period, more.longest_period), std::min(first, more.first), std::max(last, more.last)};
  }
};

// "cycles" for "cycles:P" and for "cpu_core/cycles/P".
bool is_called(const PerfEvent& event, const std::string& name) {
  return event.name == name || event.name.starts_with(name + ":") || event.name.starts_with(name + "/") ||
         contains(event.name, "/" + name + "/");
}

// A machine with two kinds of core has a hardware event once for each.
bool is_on_other_cores(const perf_event_attr& one, const perf_event_attr& other) {
  return one.type == PERF_TYPE_HARDWARE && other.type == one.type && one.config != other.config &&
         (one.config & UINT32_MAX) == (other.config & UINT32_MAX);
}

class Surveyor {
 public:
  Surveyor(int fd, const std::string& name) : found_{name, read_header(fd, name)} {
    if (found_.header.split_into_files)
      fail("cannot read {}: 'perf record --threads' keeps its samples in other files. Record without --threads.", name);
    const std::string damage = for_each_record(fd, found_.header, [this](std::string_view bytes) { add(bytes); });
    found_.horizons.finish();
    totals_.resize(events().size());
    if (!damage.empty())
      warn(fmt::format("{} is read only up to {}.", name, damage));
    else if (!found_.header.finished)
      warn(fmt::format("{} is cut short, or perf was killed or is still writing it, so its end may be missing.", name));
  }

  Survey choose(const std::string& wanted) {
    const std::size_t first = first_event(wanted);
    const PerfEvent& event = events()[first];
    EventTotals totals;
    for (std::size_t i = 0; i < events().size(); ++i) {
      const bool is_ruled_out = wanted == event.name && wanted != events()[i].name;
      found_.chosen.push_back(i == first ||
                              (is_on_other_cores(event.attributes, events()[i].attributes) && !is_ruled_out));
      if (found_.chosen[i]) totals.add(totals_[i]);
    }
    if (const std::string others = events_left_out(); !others.empty() && wanted.empty())
      warn(fmt::format("{} has several events, and only {} is read. Choose another with --event: {}.", found_.name,
                       printable(event.name), others));
    // A member of a group is counted in its leader's samples, which have the stacks.
    const PerfEvent& leader = leaders_.contains(first) ? events()[leaders_[first]] : event;
    describe_capture(leader, totals);
    describe_event(event, totals);
    if (!leader.has(PERF_SAMPLE_TIME))
      found_.notices.emplace_back("the samples have no times, so they are laid end to end. Record with -T.");
    return std::move(found_);
  }

 private:
  const std::vector<PerfEvent>& events() const { return found_.header.events; }
  void warn(std::string text) { found_.warnings.push_back(std::move(text)); }

  void add(std::string_view bytes) {
    found_.header.absorb(bytes);
    const EventRecord record = decode(found_.header, bytes);
    found_.horizons.add(std::holds_alternative<std::monostate>(record.what) ? INT64_MAX : record.time);
    if (std::holds_alternative<process::PerfDeferredCallchain>(record.what))
      fail("cannot read {}: its call chains are deferred. Record with -g or --call-graph dwarf alone.", found_.name);
    const auto* sample = std::get_if<process::PerfSample>(&record.what);
    if (sample == nullptr) return;
    totals_.resize(events().size());
    weights_.add(found_.header, record, *sample, [&](std::size_t event, std::uint64_t weight) {
      totals_[event].add({1, weight, weight, record.time, record.time});
      if (event != record.event) leaders_[event] = record.event;
    });
  }

  std::string events_left_out() const {
    std::string list;
    for (std::size_t i = 0; i < events().size(); ++i)
      if (totals_[i].samples != 0 && (found_.chosen.empty() || !found_.chosen[i]))
        list +=
            fmt::format("{}{} ({} samples)", list.empty() ? "" : ", ", printable(events()[i].name), totals_[i].samples);
    return list;
  }

  std::size_t first_event(const std::string& wanted) const {
    for (const bool exactly : {true, false})
      for (std::size_t i = 0; i < events().size(); ++i)
        if (totals_[i].samples != 0 &&
            (wanted.empty() || (exactly ? events()[i].name == wanted : is_called(events()[i], wanted))))
          return i;
    if (const std::string sampled = events_left_out(); !sampled.empty())
      fail_usage("{} has no samples of the event '{}'. It has {}.", found_.name, printable(wanted), sampled);
    if (!found_.warnings.empty()) fail("found no samples: {}", found_.warnings.front());
    fail("{} has no samples. Record a busier program, or for longer, with 'perf record -g'.", found_.name);
  }

  recording::Architecture architecture(recording::UnwindMode unwind) const {
    constexpr std::string_view kOurs = SKL_ARM64 ? "aarch64" : "x86_64";
    const std::string_view name = found_.header.architecture.empty() ? kOurs : found_.header.architecture;
    if (name != "x86_64" && name != "aarch64")
      fail("cannot read {}: it is from {}, and skewless knows x86_64 and aarch64.", found_.name, printable(name));
    if (name != kOurs && unwind == recording::UnwindMode::automatic)
      fail("cannot read {0}: its stacks are unwound only on {1}. Export it to a .skl on {1}.", found_.name, name);
    return name == "x86_64" ? recording::Architecture::x86_64 : recording::Architecture::arm64;
  }

  recording::UnwindMode unwind_mode(const PerfEvent& event) {
    if (event.has(PERF_SAMPLE_STACK_USER) && event.has(PERF_SAMPLE_REGS_USER)) return recording::UnwindMode::automatic;
    if (event.has(PERF_SAMPLE_CALLCHAIN) && event.attributes.exclude_callchain_user == 0)
      return recording::UnwindMode::frame_pointers;
    if ((event.attributes.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) != 0)
      warn(fmt::format("{} has stacks from --call-graph lbr, which are not read. Record with --call-graph dwarf.",
                       found_.name));
    else
      found_.notices.emplace_back("perf recorded no callers. For stacks, record with -g or --call-graph dwarf.");
    return recording::UnwindMode::leaf;
  }

  static std::uint32_t frequency(const PerfEvent& event) {
    double hertz = kNominalFrequency;
    if (event.attributes.freq != 0)
      hertz = static_cast<double>(event.attributes.sample_freq);
    else if (event.is_clock())
      hertz = kSecond / std::max(static_cast<double>(event.attributes.sample_period), 1.0);
    return static_cast<std::uint32_t>(std::lround(std::clamp(hertz, 1.0, kHighestFrequency)));
  }

  void describe_capture(const PerfEvent& event, const EventTotals& totals) {
    const PerfHeader& header = found_.header;
    std::vector<std::string> command = header.command;
    if (!command.empty()) command.front() = std::string(base_name(command.front()));
    const recording::UnwindMode unwind = unwind_mode(event);
    // Times are stored rounded down, and 0 would mean "before the capture".
    const Nanos start = std::max(totals.first / kMicrosecond, Nanos{1}) * kMicrosecond;
    found_.capture = {
        .version = SKEWLESS_VERSION,
        .architecture = architecture(unwind),
        .host = header.host,
        .kernel = header.kernel,
        .cpu_model = header.cpu_model,
        .cpu_count = header.cpu_count,
        .target = command.empty() ? found_.name : shell_words(command),
        .frequency = frequency(event),
        .unwind = unwind,
        .start = start,
        .start_unix = std::clamp<Nanos>(header.modified_unix - (totals.last - totals.first), 0, Nanos{1} << 61)};
    found_.capture.engine = recording::Engine::perf;
  }

  // A clock is time. Any other event is counted in units that are fine enough for the shares, and that a sample's
  // weight can hold.
  void describe_event(const PerfEvent& event, const EventTotals& totals) {
    constexpr std::uint64_t kMostUnits = 1 << 16;
    recording::Capture& capture = found_.capture;
    capture.imported_from = "perf.data, event " + event.name;
    if (event.is_clock()) return;
    const bool are_equal = totals.shortest_period == totals.longest_period;
    capture.events = {event.name};
    capture.event_periods = {std::max<std::uint64_t>(totals.longest_period / (are_equal ? 1 : kMostUnits), 1)};
    capture.cpu_clock_place = -1;
  }

  Survey found_;
  Weights weights_;
  std::map<std::size_t, std::size_t> leaders_;  // by event
  std::vector<EventTotals> totals_;             // by event
};

}  // namespace

bool Survey::wants(const EventRecord& record) const {
  const auto* loss = std::get_if<process::PerfLoss>(&record.what);
  const auto* sample = std::get_if<process::PerfSample>(&record.what);
  if (sample != nullptr && !sample->counters.empty()) return true;
  // All events share a buffer, and its count of lost records.
  if (sample != nullptr || (loss != nullptr && loss->kind != process::PerfLoss::records)) return chosen[record.event];
  return !std::holds_alternative<std::monostate>(record.what);
}

Survey survey(int fd, const std::string& name, const std::string& event) { return Surveyor(fd, name).choose(event); }

}  // namespace skewless::importing
