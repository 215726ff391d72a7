// What `-e` can name, and where the kernel is to count it.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/fd.h"
#include "core/base/units.h"

namespace skewless::capture {

// The first instructions of one or more functions in a file.
struct ProbeSites {
  std::shared_ptr<Fd> file;
  std::vector<FileOffset> offsets;
};

// `symbol` is as in the symbol table, or a C++ name with or without its parameters. Every function of that name is a
// site. Throws UnknownEvent, or an Error if the file or the function cannot be probed.
ProbeSites find_probe_sites(const std::string& path, const std::string& symbol);

struct EventSpec {
  enum class Kind : std::uint8_t {
    software,  // our program sees each occurrence
    counter,   // the kernel counts, and interrupts once in a period
    tracepoint,
    syscalls,
    calls,
    heap,
  };

  std::string name;
  Kind kind{};
  std::uint64_t period = 1;  // the occurrences for each sample
  std::uint32_t type = 0;    // these two as in perf_event_attr
  std::uint64_t config = 0;
  ProbeSites sites;     // of calls, or of allocations
  ProbeSites releases;  // of the heap
};

struct NamedEvent {
  const char* name;
  const char* alias;  // perf's other name for it, or null
  EventSpec::Kind kind;
  std::uint32_t type;
  std::uint64_t config;
  std::uint64_t period;
  const char* description;
};
std::span<const NamedEvent> named_events();

// A name that may be a slip of one of `candidates`. A suggestion belongs between what() and `remedy`.
struct UnknownEvent : Error {
  UnknownEvent(const std::string& message, std::string typed_part, std::vector<std::string> known, std::string advice)
      : Error(message, kExitUsage),
        typed(std::move(typed_part)),
        candidates(std::move(known)),
        remedy(std::move(advice)) {}

  std::string typed;
  std::vector<std::string> candidates;
  std::string remedy;
};

// Any event but the CPU clock and the heap. A `period` of 0 gives its default. Throws UnknownEvent, or an Error with
// the reason why this machine lacks it.
EventSpec find_event(const std::string& name, std::uint64_t period = 0);
// `library` is the one that samples allocations within the targets, or empty.
EventSpec heap_event(const std::string& library);

// Why the kernel will not sample this counter, worded for the middle of a sentence; empty if it will.
std::string why_no_counter(std::uint32_t type, std::uint64_t config);

// The number of a source in /sys/bus/event_source/devices, or -1.
int event_source_type(const std::string& name);

}  // namespace skewless::capture
