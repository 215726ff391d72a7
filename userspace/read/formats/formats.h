// The formats that a profile can be written in. A file's extension picks one, or else its name does; letter case does
// not matter in either.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "core/base/output_file.h"
#include "core/base/sink.h"
#include "read/profile/profile.h"
#include "read/symbols/symbolize.h"

namespace skewless::formats {

enum class Format : std::uint8_t {
  recording,
  gecko,
  gecko_gzip,
  folded,
  flame_graph,
  flame_svg,
  speedscope,
  pprof,
  go_pgo,
  llvm_samples,
  gcc_samples,
  jsonl,
  jsonl_gzip,
  otlp
};

// These throw a usage error for an extension or a name that is not known.
Format format_of(const std::string& path);
Format format_named(const std::string& name);

// For help: "skl, gecko, ..." and ".skl (a recording), .json (Firefox Profiler), ...".
std::string format_names();
std::string format_extensions();

// Whether the profile must be loaded with its timeline.
bool needs_timeline(Format format);
// Whether a compiler reads it. The profile must then have its native frames.
bool is_for_compiler(Format format);
// Whether it would garble a terminal.
bool is_binary(Format format);
// What to do with a file of that format: "go tool pprof a.pb.gz".
std::string how_to_open(const std::string& path, Format format);

struct Options {
  bool compensate = false;  // take the cost of sampling out of each thread's CPU time
  std::string binary;       // the program that a compiler's profile is for; empty: the busiest
  symbols::SymbolizeOptions symbolize;
  std::set<std::string> label_keys;  // that every row is to have, whichever recording it is from
};

// Both give a warning for the user, or an empty string.
std::string write(const profile::Profile& profile, Format format, const Sink& sink, const Options& options = {});
// In the format of its extension. The caller publishes the file.
std::string write(const profile::Profile& profile, OutputFile& file, const Options& options = {});

// Takes recordings one at a time, so that each keeps its own host, labels and clock, and none need stay in memory.
class Stream {
 public:
  virtual ~Stream() = default;
  virtual void add(const profile::Profile& profile) = 0;
  virtual void finish() {}
};
// Whether a format can be written so.
bool streams(Format format);
std::unique_ptr<Stream> open_stream(Format format, Sink sink, const Options& options);

}  // namespace skewless::formats
