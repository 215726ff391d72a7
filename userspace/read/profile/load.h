// From a recording to a Profile. It opens no other file, starts no process and needs no privilege.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "read/profile/profile.h"

namespace skewless::profile {

enum class States : std::uint8_t { all, running, waiting };

// Which frames a stack shows where an interpreter or a JIT runs scripts.
enum class Frames : std::uint8_t {
  source,  // as `mixed`, and what the runtime does for a script's line counts for that line
  mixed,   // script frames in place of the interpreter's loop and call plumbing
  script,  // those of interpreted and generated code alone
  native,  // those that the native walk found
};

// How many of a marker's longest intervals: a number of them, or a share.
struct Slowest {
  double amount = 0;
  bool is_percent = false;
};

// Which part of a recording to keep. A sample must pass every test.
struct Filters {
  std::optional<Nanos> from;  // these count from the start of the capture; only a heap's older blocks lie before 0
  std::optional<Nanos> to;
  Nanos repeated = 0;  // another recording has the time until then, so blocks from it are older ones
  std::set<Pid> pids;  // empty: all
  std::function<bool(const std::string&)> thread;  // on its name; empty: all
  std::string focus;                               // a function that the stack must hold; empty: any
  States states = States::all;
  Frames frames = Frames::source;
  bool merge_by_name = false;  // processes of one name and container become one, and so do their threads
  CgroupChoice cgroups;        // empty: all
  std::string marker;          // only the time within intervals of this name; empty: all
  std::optional<Slowest> slowest;
  std::vector<recording::Label> sample_labels;  // that a sample must have

  // Of a capture that begins at `start`: when the blocks that are kept were allocated, and the time that is kept.
  TimeSpan allocation_time(Nanos start) const {
    return {from ? start + *from : TimeSpan().from, to ? start + *to : TimeSpan().until};
  }
  TimeSpan kept_time(Nanos start) const { return allocation_time(start).within({.from = start + repeated}); }
  bool drops_samples() const {
    return from || to || !pids.empty() || !cgroups.empty() || thread || !focus.empty() || states != States::all ||
           !marker.empty() || !sample_labels.empty();
  }
};

// An interval that began in an earlier recording than the one that tells of it. Times are on their host's own clock.
struct CrossingInterval {
  Pid tid = 0;
  std::uint64_t goroutine = 0;
  TimeSpan span;
};

struct LoadOptions {
  Filters filters;
  // What later recordings of the same series know.
  bool is_followed = false;                // there is one, and it tells which blocks stay live
  std::vector<CrossingInterval> crossing;  // of Filters::marker
  std::string event;                       // empty: the heap if there is a measure, or else the first
  // Without one: what is live at the end if the time is filtered, or else what was allocated.
  std::optional<HeapMeasure> heap_measure;
  std::optional<Stretching> stretching;
  // Asked for better names, as load() takes them, only if a frame of a file has none.
  std::function<std::vector<recording::Record>()> find_missing_names;
  bool timeline = true;  // only some formats need it
  bool critical_path = false;
  bool command_lines = false;  // arguments may be secret, so they are left out unless the user is to see them
};

// Opens a recording for load(), or throws.
Fd open_recording(const std::string& path);

// Reads the recording twice. Memory follows its distinct stacks, not its samples. `name` is for messages.
// `new_names`, from symbols::find_names(), replace the stored ones. A frame that has neither gets a placeholder.
Profile load(int fd, const std::string& name, const LoadOptions& options = {},
             std::vector<recording::Record> new_names = {});

}  // namespace skewless::profile
