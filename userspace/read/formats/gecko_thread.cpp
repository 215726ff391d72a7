#include <algorithm>
#include <array>
#include <charconv>
#include <unordered_map>

#include "read/formats/gecko_document.h"
#include "read/profile/account_text.h"
#include "read/profile/trees.h"

namespace skewless::formats::gecko {
namespace {

using recording::MarkerPhase;

Category category_of(const profile::Function& function) {
  switch (function.kind) {
    case profile::CodeKind::native: return kUser;
    case profile::CodeKind::kernel: return kKernel;
    case profile::CodeKind::javascript: return kJavaScript;
    case profile::CodeKind::script: return kScript;
    case profile::CodeKind::waiting: return kWaiting;
    case profile::CodeKind::label: return kOther;
  }
  return kOther;
}

// Writes the samples and markers first, and then the tables of what they turned out to need.
class ThreadWriter {
 public:
  ThreadWriter(Document& document, std::set<profile::LibraryId>& libraries)
      : document_(document), profile_(document.profile), json_(document.json), libraries_(libraries) {}

  void write(const Track& track) {
    if (document_.stack_nodes.empty())
      document_.stack_nodes = profile::large_vector<std::uint32_t>(profile_.stacks.size());
    if (track.thread != nullptr && 4 * profile_.threads[*track.thread].periods > document_.thinning.rows)
      stack_nodes_.reserve_more(2 * profile_.stacks.size());
    identity(track);
    if (track.thread != nullptr) waiting_stride_ = document_.thinning.stride_of(*track.thread);
    if (profile_.unit() == profile::Unit::time)
      document_.table("samples", {"stack", "time", "eventDelay", "threadCPUDelta"}, [&] {
        if (track.thread != nullptr) samples(*track.thread);
      });
    else
      document_.table("samples", {"stack", "time", "eventDelay"}, [&] {
        if (track.thread != nullptr) occurrences(*track.thread);
      });
    document_.table("markers", {"name", "startTime", "endTime", "phase", "category", "data"}, [&] {
      if (track.shows_account) account_markers();
      if (track.is_main) command_marker(track.process);
      if (track.thread == nullptr) return;
      const auto [first, last] = document_.tasks.equal_range(*track.thread);
      for (auto task = first; task != last; ++task)
        for (const profile::TimedWait& wait : task->second->waits) wait_marker(wait);
      cost_marker(profile_.threads[*track.thread]);
      profile_.timeline.markers(*track.thread, [&](const profile::TimedMarker& own) { program_marker(own); });
      profile_.timeline.blocks(*track.thread, [&](const profile::TimedBlock& block) { allocation_markers(block); });
    });
    tables();
    document_.earlier_nodes += profile::next_id(stacks_);
  }

 private:
  void identity(const Track& track) {
    const profile::Process& process = track.process;
    const profile::Thread thread = track.thread != nullptr
                                       ? profile_.threads[*track.thread]
                                       : profile::Thread{.start = process.start, .end = process.end};
    // Only a thread of this name is a main thread to the reader, which then labels it with `processName`.
    json_.field("name", track.is_main ? "GeckoMain" : thread.name == "GeckoMain" ? "GeckoMain\u00a0" : thread.name);
    json_.field("processName",
                process.merged == 1 ? process.name : fmt::format("{} ×{}", process.name, process.merged));
    json_.field("processType", "default");
    document_.id("pid", track.pid);
    document_.id("tid", track.tid);
    json_.field("registerTime", document_.milliseconds(std::max(thread.start, profile_.start)));
    document_.end_time("unregisterTime", thread.end);
  }

  void samples(profile::ThreadId thread) {
    const Nanos period = profile_.period();
    profile_.timeline.samples(thread, period, waiting_stride_, [&](const profile::TimedSample& sample) {
      const Nanos cpu = sample.waiting ? 0 : period - (document_.options.compensate ? sample.cost_ns : 0);
      json_.row(stack_row(sample.stack), document_.milliseconds(sample.time), 0, std::max<Nanos>(cpu, 0));
    });
  }

  // The format has no weights, so a row stands for Event::per_sample, and a thinned sample is several.
  void occurrences(profile::ThreadId thread) {
    profile_.timeline.samples(thread, 0, 1, [&](const profile::TimedSample& sample) {
      json_.row(stack_row(sample.stack), document_.milliseconds(sample.time), 0);
    });
  }

  // The reader takes these for its table of native allocations, and pairs them by address within a thread. So a
  // release goes to the thread that allocated, and has that stack.
  void allocation_markers(const profile::TimedBlock& block) {
    const profile::HeapTally& tally = profile_.heap.tallies[block.tally];
    const std::uint64_t address = ++document_.blocks_written;
    const auto change = [&](Nanos time, std::int64_t bytes) {
      marker_row("Native allocation", time, time, MarkerPhase::instant, kOther, [&] {
        json_.field("type", "Native allocation");
        json_.field("size", bytes);
        json_.field("memoryAddress", address);
        json_.field("threadId", profile_.threads[tally.thread].tid);
        marker_stack(tally.stack, time);
      });
    };
    if (block.bytes == 0 || block.is_managed != (profile_.heap.measure == profile::HeapMeasure::managed)) return;
    change(block.time, static_cast<std::int64_t>(block.bytes));
    // The page shows no marker after the end, and would take the block for retained.
    if (block.freed) change(std::min(block.until, profile_.end), -static_cast<std::int64_t>(block.bytes));
  }

  // A marker of the profiler's own, cut to the part of the capture that is shown.
  void own_marker(const std::string& name, const char* type, Nanos start, Nanos end, const std::string& text) {
    if (end < profile_.start || start > profile_.end) return;
    marker({.phase = MarkerPhase::interval,
            .start = std::max(start, profile_.start),
            .end = std::min(std::max(start, end), profile_.end),
            .name = name,
            .text = text},
           type, kProfiler);
  }

  void account_markers() {
    const profile::Account& account = profile_.account;
    const auto throughout = [&](const std::string& topic, const std::string& text) {
      own_marker("skewless: " + topic, "ProfilerAccount", profile_.start, profile_.end, text);
    };
    for (const profile::AccountLine& line : profile::describe(account)) throughout(line.topic, line.text);
    for (const recording::Label& label : account.capture.labels) throughout("label", label.key + "=" + label.value);
    for (const std::string& notice : account.notices) throughout("notice", notice);
    for (const std::string& warning : account.warnings) throughout("warning", warning);
    if (!document_.thinning.threads.empty()) throughout("thinned", document_.thinning.text());
    if (document_.options.compensate)
      throughout("compensated", "CPU figures are without the estimated cost of sampling");

    for (const recording::Loss& loss : account.losses)
      own_marker(fmt::format("Lost: {}", name_of(loss.kind)), "ProfilerHole", loss.start, loss.end,
                 profile::loss_text(loss.kind, loss.count));
    for (const profile::Gap& gap : account.gaps)
      own_marker("Sampling gap", "ProfilerHole", gap.start, gap.end, fmt::format("no tick on CPU {}", gap.cpu));
    for (const recording::Pause& pause : account.pauses)
      own_marker("Sampling paused", "ProfilerHole", pause.start, pause.end, "");
    for (const recording::RateChange& change : account.rate_changes)
      own_marker("Sampling rate", "ProfilerHole", change.time, change.time,
                 fmt::format("CPU {} takes {} Hz from here", change.cpu,
                             account.capture.frequency / std::max(change.divisor, 1U)));
  }

  void command_marker(const profile::Process& process) {
    if (process.command.empty()) return;
    own_marker("skewless: command line", "ProfilerAccount", process.start,
               process.end != 0 ? process.end : profile_.end, process.command);
  }

  // Its own stack is in the samples, so the marker has the waker's.
  void wait_marker(const profile::TimedWait& wait) {
    if (!wait.passes_filters) return;
    const profile::WaitTally& tally = profile_.waits.tallies[wait.tally];
    const analysis::WaitCause& cause = document_.wait_causes[wait.tally];
    std::string text = "in " + profile_.functions[cause.place.function].name;
    if (!cause.waker.empty()) text += ", woken by " + cause.waker;
    if (!cause.waker_function.empty()) text += " in " + cause.waker_function + " (whose stack this is)";
    if (tally.blocks && wait.end > wait.woken)
      text += fmt::format(", then {} for a CPU", profile::duration_text(static_cast<double>(wait.end - wait.woken)));
    if (tally.throttled) text += ", held back by its cgroup's CPU limit";
    marker({.phase = MarkerPhase::interval,
            .start = std::max(wait.start, profile_.start),
            .end = std::min(wait.end, profile_.end),
            .stack = tally.waker_stack,
            .name = fmt::format("Wait: {}", name_of(cause.kind)),
            .text = std::move(text)},
           "Wait", kWaiting);
  }

  void cost_marker(const profile::Thread& thread) {
    if (thread.samples == 0) return;
    own_marker("skewless: cost to this thread", "ProfilerAccount", thread.start,
               thread.end != 0 ? thread.end : profile_.end,
               fmt::format("an estimated {:.2f}% slowdown: {} in {} samples", profile_.slowdown_percent(thread),
                           profile::duration_text(thread.cost_ns), thread.samples));
  }

  void program_marker(const profile::TimedMarker& own) {
    // The reader keeps category indexes in bytes.
    constexpr std::size_t kMostCategories = 200;
    std::map<std::string, std::size_t>& known = document_.marker_categories;
    if (!own.category.empty() && known.size() < kMostCategories)
      known.try_emplace(own.category, kFixedCategories + known.size());
    const auto found = known.find(own.category);
    marker(own, "ProgramMarker", found != known.end() ? found->second : std::size_t{kOther});
  }

  void marker(const profile::TimedMarker& marker, const char* type, std::size_t category) {
    marker_row(marker.name, marker.start, marker.end, marker.phase, category, [&] {
      json_.field("type", type);
      if (!marker.text.empty()) json_.field("text", marker.text);
      if (marker.stack != 0) marker_stack(marker.stack, marker.start);
    });
  }

  void marker_row(const std::string& name, Nanos start, Nanos end, MarkerPhase phase, std::size_t category,
                  const std::function<void()>& data) {
    json_.array([&] {
      json_.value(string_row(name));
      json_.value(document_.milliseconds(start));
      json_.value(document_.milliseconds(end));
      json_.value(static_cast<int>(phase));  // Gecko numbers the phases as the recording does
      json_.value(category);
      json_.object(data);
    });
  }

  void marker_stack(profile::StackId stack, Nanos time) {
    json_.key("stack").object([&] {
      json_.field("name", "SyncProfile");
      document_.table("samples", {"stack", "time", "eventDelay"},
                      [&] { json_.row(stack_row(stack), document_.milliseconds(time), 0); });
    });
  }

  void stack_rows() {
    constexpr std::size_t kLongestRow = 32;
    std::array<char, 16 * kKiB> text{};
    char* end = text.data();
    for (std::size_t node = 1; node < stacks_.size(); ++node) {
      const auto [parent, frame] = stacks_[node];
      *end++ = '[';
      end = parent == 0 ? std::copy_n("null", 4, end) : std::to_chars(end, end + 10, parent - 1).ptr;
      *end++ = ',';
      end = std::to_chars(end, end + 10, frame).ptr;
      *end++ = ']';
      if (node + 1 < stacks_.size() && end + kLongestRow < text.data() + text.size()) {
        *end++ = ',';
        continue;
      }
      json_.written({text.data(), end});
      end = text.data();
    }
  }

  void frame_rows() {
    for (const profile::SourceLine& frame : frames_) {
      const profile::Function& function = profile_.functions[frame.function];
      const std::string location = waiting_stride_ > 1 && function.name == "[off-cpu]"
                                       ? fmt::format("[off-cpu, 1 sample in {}]", waiting_stride_)
                                       : location_of(profile_, function);
      const auto row = [&](auto line) {
        json_.row(string_row(location), function.is_label(), nullptr, nullptr, line, nullptr,
                  static_cast<int>(category_of(function)), 0);
      };
      frame.line == 0 ? row(nullptr) : row(frame.line);
    }
  }

  void tables() {
    document_.table("stackTable", {"prefix", "frame"}, [&] { stack_rows(); });
    document_.table(
        "frameTable",
        {"location", "relevantForJS", "innerWindowID", "implementation", "line", "column", "category", "subcategory"},
        [&] { frame_rows(); });
    json_.key("stringTable").values(strings_, [](const std::string* text) { return std::string_view(*text); });
  }

  // A row is its node in `stacks_`, less one.
  std::uint32_t stack_row(profile::StackId stack) {
    std::vector<std::uint32_t>& node_of = document_.stack_nodes;
    const std::uint32_t earlier = document_.earlier_nodes;
    for (; stack != 0 && node_of[stack] <= earlier; stack = profile_.stacks[stack].caller) path_.push_back(stack);
    std::uint32_t node = stack == 0 ? 0 : node_of[stack] - earlier;
    for (; !path_.empty(); path_.pop_back()) {
      for (const std::uint32_t frame : frames_of(profile_.stacks[path_.back()].location))
        node = stack_nodes_.child(node, frame).node;
      node_of[path_.back()] = earlier + node;
    }
    return node - 1;
  }

  const std::vector<std::uint32_t>& frames_of(profile::LocationId id) {
    if (const auto known = frames_of_locations_.find(id); known != frames_of_locations_.end()) return known->second;
    const profile::Location& location = profile_.locations[id];
    if (location.library != profile::kNoLibrary) libraries_.insert(location.library);
    std::vector<std::uint32_t>& frames = frames_of_locations_[id];
    for (const profile::SourceLine& line : location.lines) frames.push_back(frame_row(line));
    return frames;
  }

  std::uint32_t frame_row(const profile::SourceLine& line) {
    const auto [found, is_new] =
        frame_rows_.try_emplace(profile::pair_key(line.function, line.line), profile::next_id(frames_));
    if (is_new) frames_.push_back(line);
    return found->second;
  }

  std::uint32_t string_row(const std::string& text) {
    const auto [found, is_new] = string_rows_.try_emplace(text, profile::next_id(strings_));
    if (is_new) strings_.push_back(&found->first);
    return found->second;
  }

  Document& document_;
  const profile::Profile& profile_;
  JsonWriter& json_;
  std::set<profile::LibraryId>& libraries_;

  std::uint64_t waiting_stride_ = 1;
  std::vector<profile::StackId> path_;  // scratch
  std::vector<std::pair<std::uint32_t, std::uint32_t>> stacks_{1};
  profile::TreeIndex<std::pair<std::uint32_t, std::uint32_t>> stack_nodes_{stacks_};
  IdMap<std::uint64_t, std::vector<std::uint32_t>> frames_of_locations_;
  IdMap<std::uint64_t, std::uint32_t> frame_rows_;  // by function and line
  std::unordered_map<std::string, std::uint32_t> string_rows_;
  std::vector<profile::SourceLine> frames_;
  std::vector<const std::string*> strings_;
};

}  // namespace

void write_thread(Document& document, const Track& track, std::set<profile::LibraryId>& libraries) {
  document.json.object([&] { ThreadWriter(document, libraries).write(track); });
}

}  // namespace skewless::formats::gecko
