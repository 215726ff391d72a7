// The symbolized model that every output reads. All text in it is printable(), and every id is an index.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base/fd.h"
#include "read/profile/account.h"
#include "read/profile/heap.h"
#include "read/profile/ids.h"
#include "read/profile/spans.h"
#include "read/profile/stretches.h"
#include "read/profile/timeline.h"
#include "read/profile/waits.h"

namespace skewless::profile {

struct Library {
  recording::ModuleKind kind{};
  std::string path;
  std::string name;      // the last part of the path
  std::string build_id;  // hexadecimal, or empty
};

enum class CodeKind : std::uint8_t {
  native,
  kernel,
  script,
  javascript,
  label,    // no code: "[incomplete: REASON]" or "[no frames]"
  waiting,  // likewise: "[off-cpu]", "[blocked]" or "[preempted]"
};
std::string_view name_of(CodeKind kind);

// A function is its name, its library's name and, if it is a script's or local to a source file, its place there. So
// it is the same across processes, and so are the pieces and copies that a compiler makes of it.
struct Function {
  std::string name;
  std::string library;  // its name; empty for a label
  CodeKind kind{};
  FileId file = 0;               // where it is declared if has_place(), or else of its first frame that has one
  std::uint32_t line = 0;        // where a script's function begins
  std::uint32_t local_line = 0;  // where a native one does, if it is local to its file
  std::string place;             // "a.py" or "a.js:12", if that is needed to tell it from another of its name
  std::string linkage_name;      // as in recording::SourceFrame, of the first of its pieces that has one
  std::uint32_t start_line = 0;  // likewise
  std::uint32_t column = 0;      // where a JavaScript function begins on its line
  recording::Language language{};

  bool is_label() const { return kind == CodeKind::label || kind == CodeKind::waiting; }
  bool is_script() const { return kind == CodeKind::script || kind == CodeKind::javascript; }
  bool has_place() const { return is_script() || local_line != 0; }
  std::uint32_t first_line() const { return is_script() ? line : local_line; }
  // What people are shown beside its library.
  std::string shown() const { return place.empty() ? name : name + " (" + place + ")"; }
  // Whether a user means it by `wanted`, which may leave out the parameter list or the place.
  bool is_called(std::string_view wanted) const {
    return (name.starts_with(wanted) && (name.size() == wanted.size() || name[wanted.size()] == '(')) ||
           (!place.empty() && wanted == shown());
  }
};

struct SourceLine {
  FunctionId function = 0;
  FileId file = 0;
  std::uint32_t line = 0;  // 0 if unknown

  bool has_place() const { return file != 0 && line != 0; }
};

// One address.
struct Location {
  LibraryId library = kNoLibrary;  // a label has none
  std::uint64_t offset = 0;        // as in recording::Frame
  recording::SymbolStatus status{};
  std::vector<SourceLine> lines;  // the real function, then those inlined into it; never empty
};

// The stack `caller`, which has a lower id, with `location` on top.
struct Stack {
  StackId caller = 0;
  LocationId location = 0;
};

// What sets some of a profile's recordings apart from the others.
struct Origin {
  std::string host;
  std::vector<recording::Label> labels;
};

struct Process {
  Pid pid = 0;  // of merged processes, the first one's
  std::string name;
  Nanos start = 0;  // 0: before the capture
  Nanos end = 0;    // 0: after it
  std::uint32_t merged = 1;
  std::vector<ThreadId> threads;  // the main one first, if it is known
  Pid parent = 0;
  std::string command;            // as one would type it; empty if unknown, withheld or merged
  std::int32_t exit_status = -1;  // as in recording::Process
  Cgroup cgroup;                  // of merged processes, what they share
  std::uint32_t origin = 0;
  Nanos age = 0;  // as in recording::Process
  bool has_exact_inlining = false;
};

struct Thread {
  ProcessId process = 0;
  Pid tid = 0;
  std::string name;
  Nanos start = 0;  // as in Process
  Nanos end = 0;
  std::uint64_t periods = 0;  // of all its tallies
  std::uint64_t running_periods = 0;
  std::uint64_t samples = 0;  // running ones: fewer than their periods if the rate was lowered
  double cost_ns = 0;         // of taking them all, estimated
  std::uint64_t markers = 0;
};

// How long a thread was seen with one stack, or how much of the chosen event it had there: `periods` are in that
// event's Unit, here and wherever they are summed.
// A waiting thread's stack ends in "[blocked]" or "[preempted]", and then "[off-cpu]".
struct Tally {
  ThreadId thread = 0;
  StackId stack = 0;  // never empty
  bool waiting = false;
  std::uint64_t periods = 0;
  // Of `periods`, from sampling noise and in periods squared. Of time, it equals `periods` unless the rate was lowered.
  double variance = 0;
  std::uint64_t cost_ns = 0;  // of taking them, estimated
};

class Intervals;

struct SlowMarker {
  Nanos start = 0;
  Nanos duration = 0;
  Pid pid = 0;
  Pid tid = 0;
};

// A begin and its end count once.
struct MarkerTotals {
  std::uint64_t count = 0;
  std::uint64_t open = 0;           // of them, those without an end
  std::uint64_t begun_earlier = 0;  // and those that began before the part that was kept
  Distribution durations;           // of those that have both a begin and an end
  std::vector<SlowMarker> slowest;  // the first few, in order

  void note_if_slow(const SlowMarker& marker);
};

// A file in which frames have no name, over the whole recording.
struct MissingSymbols {
  LibraryId library = 0;
  recording::SymbolStatus reason{};
  std::uint64_t self = 0;  // periods whose innermost frame is one of them
  std::uint64_t frames = 0;
};

// The recording behind a profile.
struct Source {
  Fd file;
  std::uint64_t intact_bytes = 0;
  std::vector<recording::Record> new_names;  // that the file lacks
  std::vector<recording::Module> modules;    // for each library, the first; their text is not printable
};

struct Profile {
  Account account;
  Nanos start = 0;  // of the part that was kept
  Nanos end = 0;
  bool filtered = false;
  double scale = 1;            // of amounts: 1/N where the tallies are those of N runs, and stand for their mean
  bool scripts_first = false;  // it has script frames, and they stand for the runtime's helpers

  std::vector<Origin> origins{Origin{}};
  std::vector<Library> libraries;
  std::vector<std::string> files{""};  // source files; the first stands for an unknown one
  std::vector<Function> functions;
  std::vector<Location> locations;
  std::vector<Stack> stacks{Stack{}};  // the first is the empty stack
  std::vector<Process> processes;      // some may have nothing left after filtering
  std::vector<Thread> threads;

  std::vector<Tally> tallies;
  // By function, where running stacks were cut to their innermost frame: its total time that the tallies do not show.
  std::vector<std::uint64_t> time_in_callers;
  Stretches stretches;  // if they were asked for
  std::map<std::string, MarkerTotals> markers;
  std::vector<MissingSymbols> missing_symbols;  // the most costly first
  std::vector<recording::CollectorCost> collector_costs;
  Timeline timeline;  // has only the heap's blocks unless it was asked for
  Heap heap;
  Waits waits;
  std::shared_ptr<const Intervals> intervals;  // of the chosen marker, or else of requests; may be null
  Source source;

  Nanos period() const { return account.capture.period(); }
  Unit unit() const { return account.event.unit; }
  // An amount is seconds, occurrences or bytes.
  double amount_per_period() const { return scale * (unit() == Unit::time ? to_seconds(period()) : 1); }
  std::string periods_name() const;                       // "samples", "page-faults" or "bytes"
  std::string periods_text(std::uint64_t periods) const;  // under that heading
  std::string periods_with_unit(std::uint64_t periods) const;
  // Those of that measure that are not empty.
  std::vector<Tally> heap_tallies(HeapMeasure measure, bool with_empty = false) const;
  std::uint64_t total_periods() const;
  double cpu_seconds(const Process& process) const;  // that its samples stand for
  TimeSpan lifetime(const Process& process) const;   // within the capture
  double slowdown_percent(const Thread& thread) const {
    return profile::slowdown_percent(thread.running_periods, period(), thread.cost_ns);
  }
  // Those of the top frame of a stack that is not empty, as in Location.
  const std::vector<SourceLine>& top_lines(StackId stack) const { return locations[stacks[stack].location].lines; }
  // Some JIT compilers keep no line, but the function's first is known.
  bool is_in_script_file(const SourceLine& line) const {
    const Function& function = functions[line.function];
    return function.is_script() && line.file != 0 && (line.line != 0 || function.line != 0);
  }
  // Where a tally's self time goes.
  const SourceLine& innermost(const Tally& tally) const { return top_lines(tally.stack).back(); }
  // Replaces `path` with a stack's functions, inlined ones too, the innermost first.
  void read_functions(StackId stack, std::vector<FunctionId>& path) const;
};

}  // namespace skewless::profile
