// The kernel's records, as perf_event_open(2) lays them out. Views are into the record's bytes.
#pragma once

#include <linux/perf_event.h>

#include <optional>
#include <stdexcept>
#include <variant>

#include "core/process/events.h"

namespace skewless::process {

// What is wrong with a record. It ends the reading.
struct Damage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline bool has(const perf_event_attr& event, std::uint64_t sample_fields) {
  return (event.sample_type & sample_fields) != 0;
}

enum class CpuMode : std::uint8_t { user, kernel, other };

struct PerfSample {
  CpuMode mode{};
  Address ip = 0;
  std::uint32_t cpu = 0;
  std::uint64_t period = 0;
  std::string_view counters;  // as read() gives them for the event's read_format
  std::string_view callchain;
  std::string_view user_registers;  // those of the event's mask; empty in a kernel thread
  bool is_32_bit = false;
  std::string_view stack;     // from the stack pointer up
  bool stack_is_cut = false;  // it fills the room that it was given
};

struct PerfMapping {
  bool in_kernel = false;
  Address start = 0;
  Address end = 0;
  FileOffset offset = 0;
  std::string_view path;
  // A record has the first of these, or the others, or from an old perf none.
  std::string_view build_id;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t generation = 0;
};

// Code that the kernel made, such as a BPF program.
struct PerfKernelSymbol {
  Address start = 0;
  std::uint32_t size = 0;
  std::string_view name;
};

struct PerfLoss {
  enum Kind : std::uint8_t { records, samples, throttling } kind{};
  std::uint64_t count = 0;
};

// The user part of an earlier sample's call chain.
struct PerfDeferredCallchain {};

struct PerfRecord {
  Nanos time = 0;  // 0 if it has none
  Pid pid = 0;
  Pid tid = 0;
  std::variant<std::monostate, PerfSample, PerfMapping, Forked, Renamed, Exited, PerfKernelSymbol, PerfLoss,
               PerfDeferredCallchain>
      what;

  // Nothing unless it is a fork, a new name or an exit.
  std::optional<TaskEvent> task_event() const;
};

// The counts among a sample's `counters` that have an id, with that.
std::vector<std::pair<std::uint64_t, std::uint64_t>> counts_by_id(const perf_event_attr& event,
                                                                  const PerfSample& sample);

// A record that is of no use to a profile holds std::monostate. Throws Damage.
PerfRecord decode(const perf_event_attr& event, std::string_view bytes);

}  // namespace skewless::process
