#include "read/formats/writers.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "read/formats/gecko_document.h"

namespace skewless::formats {
namespace gecko {
namespace {

constexpr int kFormatVersion = 36;

// A build id as Breakpad spells it: 16 bytes read as a little-endian GUID, and an age of 0.
std::string breakpad_id(std::string build_id) {
  build_id.resize(32, '0');
  std::string id;
  for (const std::size_t byte : {3U, 2U, 1U, 0U, 5U, 4U, 7U, 6U}) id += build_id.substr(2 * byte, 2);
  id += build_id.substr(16) + "0";
  for (char& digit : id) digit = static_cast<char>(std::toupper(digit));
  return id;
}

class ProfileWriter {
 public:
  explicit ProfileWriter(Document& document) : document_(document), profile_(document.profile), json_(document.json) {}

  // The busiest process is the outer one, and shows the account: the page hides tracks that are mostly idle.
  void write() {
    const std::vector<profile::ProcessId> order = busiest_first();
    json_.object([&] {
      if (order.empty())
        process({.name = profile_.account.capture.target}, profile::next_id(profile_.processes), true);
      else
        process(profile_.processes[order[0]], order[0], true, std::span(order).subspan(1));
    });
  }

 private:
  bool has_events(profile::ThreadId id) const {
    return profile_.threads[id].periods + profile_.threads[id].markers + document_.allocations[id] > 0;
  }

  std::vector<profile::ProcessId> busiest_first() const {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> periods(profile_.processes.size());
    for (const profile::Thread& thread : profile_.threads) {
      periods[thread.process].first += thread.running_periods;
      periods[thread.process].second += thread.periods;
    }
    std::vector<profile::ProcessId> order;
    for (profile::ProcessId id = 0; id < profile_.processes.size(); ++id)
      if (std::ranges::any_of(profile_.processes[id].threads, [&](auto thread) { return has_events(thread); }))
        order.push_back(id);
    std::ranges::stable_sort(order, std::greater{}, [&](profile::ProcessId id) { return periods[id]; });
    return order;
  }

  void process(const profile::Process& process, profile::ProcessId id, bool is_outer,
               std::span<const profile::ProcessId> inner = {}) {
    const TaskId pid{process.pid, pids_[process.pid]++};
    std::set<profile::LibraryId> used;
    const auto track = [&](const profile::ThreadId* thread, Pid tid, bool is_main) {
      write_thread(document_, {process, thread, pid, {tid, tids_[tid]++}, is_main, is_main && is_outer}, used);
    };
    json_.key("threads").array([&] {
      const bool has_main = !process.threads.empty() && profile_.threads[process.threads[0]].tid == process.pid;
      track(has_main ? process.threads.data() : nullptr, process.pid, true);
      for (std::size_t i = has_main ? 1 : 0; i < process.threads.size(); ++i)
        if (has_events(process.threads[i])) track(&process.threads[i], profile_.threads[process.threads[i]].tid, false);
    });
    libraries(used);
    document_.table("sources", {"id", "filename", "startLine", "startColumn", "sourceMapURL"}, [] {});
    json_.key("pausedRanges").objects(profile_.account.pauses, [&](const recording::Pause& pause) {
      json_.field("startTime", document_.milliseconds(pause.start));
      json_.field("endTime", document_.milliseconds(pause.end));
      json_.field("reason", "profiler-paused");
    });
    json_.key("counters").array([&] { json_.object([&] { resident_memory(id); }); });
    write_overhead(document_, id, is_outer);
    json_.key("processes").objects(inner, [&](auto each) { this->process(profile_.processes[each], each, false); });
    // Last, because the markers add categories.
    json_.key("meta").object([&] {
      json_.field("version", kFormatVersion);
      json_.field("startTime", to_milliseconds(profile_.account.capture.start_unix));
      document_.end_time("shutdownTime", process.end);
      if (is_outer) return capture_meta();
      // The reader takes both from the outer process.
      json_.key("categories").row();
      json_.key("markerSchema").row();
    });
  }

  // Every frame has its name, so the reader needs no addresses, and a recording keeps none.
  void libraries(std::set<profile::LibraryId>& used) {
    std::erase_if(used, [&](profile::LibraryId id) {
      const recording::ModuleKind kind = profile_.libraries[id].kind;
      return kind == recording::ModuleKind::jit || kind == recording::ModuleKind::unmapped;
    });
    json_.key("libs").objects(used, [&](profile::LibraryId id) {
      const profile::Library& library = profile_.libraries[id];
      for (const char* key : {"start", "end", "offset"}) json_.field(key, 0);
      for (const char* key : {"name", "debugName"}) json_.field(key, library.name);
      for (const char* key : {"path", "debugPath"}) json_.field(key, library.path);
      json_.field("arch", name_of(profile_.account.capture.architecture));
      json_.field("breakpadId", library.build_id.empty() ? "" : breakpad_id(library.build_id));
      json_.field("codeId", library.build_id);
    });
  }

  void resident_memory(profile::ProcessId id) {
    json_.field("name", "Resident memory");
    json_.field("category", "Memory");
    json_.field("description", "The process's resident set, in bytes");
    document_.table("samples", {"time", "count"}, [&] {
      std::uint64_t before = 0;
      bool first = true;
      profile_.timeline.memory(id, [&](const profile::TimedMemory& memory) {
        // Rows hold changes, and the reader drops the first one.
        if (std::exchange(first, false)) json_.row(document_.milliseconds(memory.time), 0);
        json_.row(document_.milliseconds(memory.time), memory.bytes - std::exchange(before, memory.bytes));
      });
    });
  }

  void capture_meta() {
    const recording::Capture& capture = profile_.account.capture;
    json_.field("startTimeAsClockMonotonicNanosecondsSinceBoot", document_.origin());
    json_.field("profilingStartTime", document_.milliseconds(profile_.start));
    json_.field("profilingEndTime", document_.milliseconds(profile_.end + profile_.period()));
    json_.field("interval", to_milliseconds(profile_.period()));
    json_.field("stackwalk", capture.unwind == recording::UnwindMode::leaf ? 0 : 1);
    for (const char* key : {"debug", "gcpoison", "asyncstack", "processType"}) json_.field(key, 0);
    json_.field("presymbolicated", true);
    json_.field("product", capture.target);
    json_.field("platform", "Linux");
    json_.field("oscpu", "Linux " + capture.kernel);
    json_.field("abi", name_of(capture.architecture));
    json_.field("CPUName", capture.cpu_model);
    json_.field("logicalCPUs", capture.cpu_count);
    json_.key("sampleUnits").object([&] {
      json_.field("time", "ms");
      json_.field("eventDelay", "ms");
      json_.field("threadCPUDelta", "ns");
    });
    categories();
    json_.key("markerSchema").array([&] {
      marker_schema("ProgramMarker", true);
      marker_schema("ProfilerHole", true);
      marker_schema("ProfilerAccount", false);
      if (capture.off_cpu) marker_schema("Wait", false);
    });
  }

  void categories() {
    std::vector<std::pair<std::string, const char*>> all{
        {"Other", "grey"},   {"User", "blue"},         {"Kernel", "orange"}, {"JavaScript", "yellow"},
        {"Script", "green"}, {"Waiting", "lightblue"}, {"Profiler", "red"}};
    constexpr std::array kColors{"purple", "green", "brown", "magenta", "blue", "orange"};
    all.resize(kFixedCategories + document_.marker_categories.size());
    for (const auto& [name, index] : document_.marker_categories) all[index] = {name, kColors[index % kColors.size()]};
    json_.key("categories").objects(all, [&](const auto& category) {
      json_.field("name", category.first);
      json_.field("color", category.second);
      json_.key("subcategories").row("Other");
    });
  }

  void marker_schema(const char* type, bool on_timeline) {
    json_.object([&] {
      json_.field("name", type);
      json_.field("chartLabel", "{marker.data.text}");
      json_.field("tableLabel", "{marker.data.text}");
      json_.key("display");
      on_timeline ? json_.row("marker-chart", "marker-table", "timeline-overview")
                  : json_.row("marker-chart", "marker-table");
      json_.key("data").array([&] {
        json_.object([&] {
          json_.field("key", "text");
          json_.field("label", "Text");
          json_.field("format", "string");
          json_.field("searchable", true);
        });
      });
    });
  }

  Document& document_;
  const profile::Profile& profile_;
  JsonWriter& json_;
  std::map<Pid, unsigned> pids_;  // how often each has been written
  std::map<Pid, unsigned> tids_;
};

}  // namespace
}  // namespace gecko

std::string write_gecko(const profile::Profile& profile, const Options& options, const Sink& sink) {
  constexpr std::uint64_t kLargestBytes = 450'000'000;
  // A gigabyte or more, which nothing could open.
  constexpr std::uint64_t kMostRows = 50'000'000;
  constexpr std::string_view kRemedy =
      "Filter it with 'skewless export' and --from, --to, --pid or --thread, or export a flame graph (.html).";
  std::uint64_t size = 0;
  gecko::Document document{profile, options, JsonWriter([&](std::string_view bytes) {
                             size += bytes.size();
                             sink(bytes);
                           })};
  if (document.thinning.rows > kMostRows)
    fail("cannot write a Gecko profile of {} samples: the Firefox Profiler could not open it. {}",
         document.thinning.rows, kRemedy);
  for (const profile::Task& task : profile.waits.tasks)
    if (task.thread) document.tasks.emplace(*task.thread, &task);
  for (const profile::HeapTally& tally : profile.heap.tallies)
    document.allocations[tally.thread] += tally.totals.samples;
  gecko::ProfileWriter(document).write();
  if (size <= kLargestBytes) return document.thinning.text();
  return fmt::format("this profile is {} MB of JSON, and the Firefox Profiler fails near 500 MB. {}", size / 1'000'000,
                     kRemedy);
}

}  // namespace skewless::formats
