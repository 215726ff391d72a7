// One function for each format, each in the file of its name.
#pragma once

#include "read/formats/formats.h"

namespace skewless::formats {

// Lines of "THREAD_NAME;root;...;leaf COUNT".
void write_folded(const profile::Profile& profile, const Sink& sink);

// A still flame graph: one SVG picture with no script. Running and waiting time get a graph each.
void write_flame_svg(const profile::Profile& profile, const Sink& sink);

// The format of https://www.speedscope.app: each thread's samples in order of time. The profile needs its timeline.
void write_speedscope(const profile::Profile& profile, const Sink& sink);

// pprof's profile.proto, compressed with gzip. The profile needs no timeline.
void write_pprof(const profile::Profile& profile, const Options& options, const Sink& sink);

// For profile-guided optimization of one program: Go's default.pgo, and LLVM's sample profile. They throw if the
// profile cannot serve, and give a warning if it serves badly.
std::string write_go_pgo(const profile::Profile& profile, const Options& options, const Sink& sink);
std::string write_llvm_samples(const profile::Profile& profile, const Options& options, const Sink& sink);
std::string write_gcc_samples(const profile::Profile& profile, const Options& options, const Sink& sink);

// A JSON object for each sample, one to a line. The profile needs its timeline.
void write_jsonl(const profile::Profile& profile, const Options& options, const Sink& sink);

// The Gecko format, which the Firefox Profiler reads. The profile needs its timeline. Gives a warning with the remedy
// if the JSON is too large for that reader, or else an empty string. Far beyond that size, it throws before it writes.
std::string write_gecko(const profile::Profile& profile, const Options& options, const Sink& sink);

}  // namespace skewless::formats
