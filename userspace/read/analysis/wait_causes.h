// What a wait was for, by the frames in its stack and in its waker's, and whether its thread had anything to do.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "read/analysis/call_sites.h"

namespace skewless::analysis {

enum class WaitKind : std::uint8_t {
  lock,
  disk,
  network,
  pipe,
  poll,
  child,
  sleep,
  page_fault,
  cpu,
  other,
  channel,
  await
};
std::string_view name_of(WaitKind kind);

// What a wait can be for, as far as its stack tells. Whether its thread is idle depends on more; see idle_waits().
enum class Awaited : std::uint8_t {
  work,        // a lock, a disk, a CPU, a result or room to write: never idle
  condition,   // or a semaphore or signal
  connection,  // or a pipe: a request or a reply
  any_event,   // as an event loop does
  client,
  child,
  time,
};

struct WaitCause {
  WaitKind kind{};
  profile::SourceLine place;                 // see CallSites
  std::vector<profile::FunctionId> callers;  // likewise
  std::optional<profile::FunctionId> under;  // a caller that takes a lock, if the place waits for other things too
  Awaited awaited{};
  bool in_user_code = false;  // these two are of the whole stack, whatever --frames leaves
  std::uint32_t user_line = 0;
  bool ended_by_work = false;       // of a thread or a device, and not by a timeout or a signal
  bool ended_by_exit = false;       // of a thread or process in the recording
  bool ended_by_kill = false;       // a signal from another process of the recording
  bool ended_with_process = false;  // which the waker ended
  std::string waker;           // a thread's name, "[timer]", "[disk]", "[network]" or "[interrupt]"; empty if unknown
  std::string waker_function;  // where in its code a thread of the recording was, or "[exit]"
  profile::SourceLine waker_place;
};

// One for each of Profile::waits.tallies.
std::vector<WaitCause> wait_causes(const profile::Profile& profile);

enum class Idle : std::uint8_t {
  no,
  presumed,  // by its length alone: a thread that hangs looks the same
  yes,
};

// Likewise, whether its thread had nothing to do. The verdict is the same for all waits with one call path, in any
// thread and however they ended, and no filter but --from and --to changes it.
std::vector<Idle> idle_waits(const profile::Profile& profile, const std::vector<WaitCause>& causes);

}  // namespace skewless::analysis
