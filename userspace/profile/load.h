// From a recording to a Profile. It needs no privilege, and should have none.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "profile/profile.h"
#include "symbols/symbolize.h"

namespace skewless::profile {

// Which part of a recording to keep. A sample must pass every test.
struct Filters {
  std::optional<Nanos> from;  // both count from the start of the capture
  std::optional<Nanos> to;
  std::set<Pid> pids;                              // empty: all
  std::function<bool(const std::string&)> thread;  // on its name; empty: all
  std::string focus;                               // a function that the stack must hold; empty: any
  bool merge_by_name = false;                      // processes of one name become one, and so do their threads

  bool drops_samples() const { return from || to || !pids.empty() || thread || !focus.empty(); }
};

// Where to look for better names than the stored ones. Frames that have none at all are always looked up.
enum class Resymbolize : std::uint8_t {
  none,
  unnamed,        // in files that have a frame without a symbol
  without_lines,  // in files that have a frame without a source line
};

struct LoadOptions {
  Filters filters;
  Resymbolize resymbolize = Resymbolize::none;
  symbols::SymbolizeOptions symbolize;
  bool timeline = true;  // only the Gecko format needs it
};

// Opens a recording for load(), or throws.
Fd open_recording(const std::string& path);

// Reads the recording twice. Memory follows its distinct stacks, not its samples. `name` is for messages.
Profile load(int fd, const std::string& name, const LoadOptions& options = {});

}  // namespace skewless::profile
