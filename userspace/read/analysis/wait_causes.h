// What a wait was for, by the kernel's frames in its stack and in its waker's.
#pragma once

#include <string>
#include <vector>

#include "read/analysis/call_sites.h"

namespace skewless::analysis {

enum class WaitKind : std::uint8_t { lock, disk, network, pipe, poll, child, sleep, page_fault, cpu, other };
std::string_view name_of(WaitKind kind);

struct WaitCause {
  WaitKind kind{};
  profile::SourceLine place;                 // see CallSites
  std::vector<profile::FunctionId> callers;  // likewise
  // A thread with nothing to do waits like this: for a condition, an event, a client or a child, and not for a mutex.
  bool may_be_idle = false;
  bool ended_by_work = false;  // of a thread or a device, and not by a timeout or a signal
  bool ended_by_exit = false;  // of a thread or process in the recording
  std::string waker;           // a thread's name, "[timer]", "[disk]", "[network]" or "[interrupt]"; empty if unknown
  std::string waker_function;  // where in its code a thread of the recording was, or "[exit]"
  profile::SourceLine waker_place;
};

// One for each of Profile::waits.tallies.
std::vector<WaitCause> wait_causes(const profile::Profile& profile);

}  // namespace skewless::analysis
