#include "read/profile/catalog.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/id_map.h"
#include "core/base/strings.h"
#include "core/base/text.h"
#include "core/recording/placeholder.h"
#include "core/recording/reader.h"

namespace skewless::profile {
namespace {

constexpr Nanos kLongest = 1'000'000'000 * kSecond;

recording::Capture with_printable_text(recording::Capture capture) {
  for (std::string* text :
       {&capture.version, &capture.host, &capture.kernel, &capture.cpu_model, &capture.target, &capture.imported_from})
    *text = printable(*text);
  for (recording::Label& label : capture.labels) label = {printable(label.key), printable(label.value)};
  for (std::string& event : capture.events) event = printable(event);
  return capture;
}

std::vector<Event> events_of(const recording::Capture& capture) {
  // Beyond this, sums could overflow.
  const auto sane = [](std::uint64_t period) { return std::clamp<std::uint64_t>(period, 1, std::uint64_t{1} << 32); };
  std::vector<Event> events;
  for (const std::string& name : capture.events) {
    const std::uint32_t number = next_id(events) + 1;
    events.push_back(name == recording::kHeapEvent
                         ? Event{number, name, Unit::bytes, sane(capture.heap_interval)}
                         : Event{number, name, Unit::occurrences, sane(capture.period_of(number))});
  }
  if (capture.cpu_clock_place >= 0 || events.empty())
    events.insert(events.begin() + std::clamp<std::ptrdiff_t>(capture.cpu_clock_place, 0, std::ssize(events)), Event{});
  return events;
}

template <typename Task>
Task with_printable_name(Task task) {
  task.name = task.name.empty() ? "[unnamed]" : printable(task.name);
  return task;
}

// A flight recorder's oldest segment begins before its window. What was lost is taken to be spread evenly.
void clip_to_window(Catalog& catalog) {
  const Nanos start = catalog.capture.start;
  for (recording::Pause& pause : catalog.pauses) pause.start = std::max(pause.start, start);
  for (recording::Loss& loss : catalog.losses) {
    if (loss.start >= start) continue;
    const double inside = static_cast<double>(loss.end - start) / static_cast<double>(loss.end - loss.start);
    loss.count -= static_cast<std::uint64_t>(std::min(static_cast<double>(loss.count), 1e18) * (1 - inside));
    loss.start = start;
  }
  std::erase_if(catalog.losses, [](const recording::Loss& loss) { return loss.count == 0; });
}

void note_exact_inlining(Catalog& catalog) {
  const auto is_exact = [](std::string_view command) {
    return contains_any(command, {"+DebugNonSafepoints", "-Xint"});
  };
  for (const auto& [id, process] : catalog.processes)
    if (is_exact(catalog.capture.target) || std::ranges::any_of(process.command, is_exact))
      catalog.with_exact_inlining.insert(id);
}

// Gathers each module's distinct frames, which segments repeat, and the last name of each.
class FrameIndex {
 public:
  explicit FrameIndex(Catalog& catalog) : catalog_(catalog) {}

  void add(const recording::Frame& frame) { names_[frame.module].try_emplace(frame.offset, CatalogFrame::kNoName); }
  void add(recording::Name name) {
    if (const auto module = catalog_.modules.find(name.module); module != catalog_.modules.end())
      names_[name.module][name.offset] = module->second.names.add(name.status, std::move(name.functions));
  }

  void finish() {
    for (const auto& [id, names] : names_) {
      CatalogModule& module = catalog_.modules.at(id);
      module.frames.reserve(names.size());
      for (const auto& [offset, name] : names) module.frames.push_back({offset, name});
      std::ranges::sort(module.frames, {}, &CatalogFrame::offset);
      for (CatalogFrame& frame : module.frames) {
        if (frame.name != CatalogFrame::kNoName) continue;
        if (module.record.kind == recording::ModuleKind::script) {
          const auto code = module.scripts.find(recording::ScriptPosition::at(frame.offset).code);
          catalog_.lacks_names |= code != module.scripts.end() && code->second.script_length != 0;
          continue;
        }
        catalog_.lacks_names |= module.record.kind != recording::ModuleKind::jit;
        recording::Name name = recording::placeholder(module.record, frame.offset);
        frame.name = module.names.add(name.status, std::move(name.functions));
      }
    }
  }

 private:
  Catalog& catalog_;
  std::map<recording::ModuleId, IdMap<std::uint64_t, recording::NameRuns::Id>> names_;
};

}  // namespace

bool is_command(const std::string& target) {
  const bool is_pids = target.starts_with("pid ") && target.find_first_not_of("0123456789,", 4) == std::string::npos;
  return !is_pids && target != "all processes" && !target.starts_with("cgroup ");
}

std::string without_arguments(const std::string& target) {
  if (!is_command(target)) return target;
  // The first of shell_words().
  std::size_t end = 0;
  for (bool quoted = false; end < target.size() && (quoted || target[end] != ' '); ++end) {
    if (target[end] == '\'')
      quoted = !quoted;
    else if (target[end] == '\\' && !quoted)
      ++end;
  }
  return target.substr(0, end);
}

Catalog read_catalog(int fd, const std::string& name, const std::vector<recording::Record>& new_names) {
  Catalog catalog;
  FrameIndex frames(catalog);
  std::set<std::string> notices;
  double interrupts = 0;
  double interrupts_ns = 0;
  // An event of a flight recorder's oldest segment may lie before the profile.
  const auto counts = [&](Nanos time) {
    catalog.end = std::max(catalog.end, time);
    return time >= catalog.capture.start;
  };
  const recording::Overloaded visitor{
      [&](const recording::Capture& capture) {
        catalog.capture = with_printable_text(capture);
        catalog.end = capture.start;
        catalog.events = events_of(catalog.capture);
      },
      [&](const recording::Process& process) { catalog.processes[process.id] = with_printable_name(process); },
      [&](const recording::Thread& thread) { catalog.threads[thread.id] = with_printable_name(thread); },
      [&](const recording::Module& module) { catalog.modules[module.id].record = module; },
      [&](const recording::Frame& frame) { frames.add(frame); },
      [&](const recording::JitCode& code) { catalog.modules.at(code.module).code.push_back(code); },
      [&](const recording::ScriptCode& code) { catalog.modules.at(code.module).scripts[code.id] = code; },
      [&](const recording::Loss& loss) {
        if (counts(loss.end)) catalog.losses.push_back(loss);
      },
      [&](const recording::Pause& pause) {
        if (counts(pause.end)) catalog.pauses.push_back(pause);
      },
      [&](const recording::CollectorCost& cost) {
        if (counts(cost.time)) catalog.collector_costs.push_back(cost);
      },
      [&](const recording::Notice& notice) {
        // One that still holds is repeated at the start of a window.
        if (std::string text = printable(notice.text); notices.insert(text).second)
          catalog.notices.push_back(std::move(text));
      },
      [&](const recording::EventCount& count) {
        if (counts(count.time)) catalog.occurred[count.event] += count.occurred;
      },
      [&](const recording::HeapWatch& watch) { catalog.heap_watches.push_back(watch); },
      [&](const recording::RateChange& change) { catalog.rate_changes.push_back(change); },
      [&](const recording::ScriptWalks& walks) {
        if (!counts(walks.time) || walks.count == 0) return;
        ScriptCounts& sum = catalog.scripts[printable(walks.runtime)];
        sum.total += walks.count;
        (walks.outcome == "complete" ? sum.complete : sum.failed[printable(walks.outcome)]) += walks.count;
      },
      [&](const recording::JoinedStacks& joined) {
        if (counts(joined.time)) catalog.joined_stacks += joined.count;
      },
      [&](const recording::TaskRun& run) { catalog.has_sample_labels |= !run.labels.empty(); },
      [&](const recording::RunTime& run_time) {
        recording::RunTime& sum = catalog.run_times[run_time.thread];
        sum.time = std::max(sum.time, run_time.time);
        sum.scheduled = std::min(sum.scheduled + std::clamp<Nanos>(run_time.scheduled, 0, kLongest), kLongest);
      },
      [&](const recording::InterruptCost& cost) {
        // A measurement that covers no sample gets a tiny weight, so that it counts only if there is no other.
        const double weight = std::max(static_cast<double>(cost.samples), 1e-9);
        interrupts += weight;
        interrupts_ns += weight * static_cast<double>(std::clamp<Nanos>(cost.cost, 0, kSecond));
      },
      [&](const recording::End& end) {
        counts(end.time);
        catalog.finished = true;
        catalog.taken = end.taken;
        catalog.command_status = end.command_status;
      },
      [](const auto&) {}};
  const auto visit = [&](recording::Record& record) {
    if (auto* found = std::get_if<recording::Name>(&record)) return frames.add(std::move(*found));
    std::visit(visitor, std::as_const(record));
  };
  const recording::ReadResult result =
      recording::read(fd, name, recording::Visitor{visit}, recording::Parts::without_samples);
  catalog.capture_bytes = result.capture_bytes;
  catalog.intact_bytes = result.intact_bytes;
  catalog.likely_stack_nodes = result.likely_stack_nodes;
  catalog.warning = printable(result.warning);
  if (interrupts > 0) catalog.capture.interrupt_cost = std::llround(interrupts_ns / interrupts);
  if (catalog.capture.clock == recording::Clock::tick) catalog.capture.interrupt_cost = 0;
  if (catalog.taken < 0) clip_to_window(catalog);
  for (const recording::Record& record : new_names)
    if (const auto* found = std::get_if<recording::Name>(&record)) frames.add(*found);
  frames.finish();
  note_exact_inlining(catalog);
  return catalog;
}

}  // namespace skewless::profile
