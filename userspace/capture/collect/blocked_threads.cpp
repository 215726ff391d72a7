#include "capture/collect/blocked_threads.h"

#include <set>

#include "core/base/clock.h"

namespace skewless::collect {

void BlockedThreads::follow_all(const Target& target, Nanos time) {
  std::set<Pid> pids;
  for (const Pid pid : target.members())
    if (!target.has_yet_to_exec(pid)) pids.insert(pid);
  if (pids.empty()) return;
  for (const kernel::Sleeper& sleeper : programs_.sleepers())
    if (!sleeper.is_followed() && pids.contains(static_cast<Pid>(sleeper.wait.pid))) programs_.follow(sleeper, time);
  open_waits(time, 0);
}

std::vector<OpenWait> BlockedThreads::open_waits(Nanos time, Nanos age) {
  std::vector<OpenWait> open;
  for (const kernel::Sleeper& sleeper : programs_.sleepers()) {
    const skl_wait& wait = sleeper.wait;
    const auto since = static_cast<Nanos>(wait.since);
    if (!sleeper.is_followed() || since > time) continue;
    open.push_back({tracker_.sampled_thread(static_cast<Pid>(wait.pid), static_cast<Pid>(wait.tid), since), wait});
    if (time - since >= age && waits_.lacks_stack(open.back())) read_stack(sleeper, open.back().thread);
  }
  return open;
}

void BlockedThreads::read_stack(const kernel::Sleeper& sleeper, const std::shared_ptr<process::Thread>& thread) {
  constexpr std::uint64_t kMostStackBytes = kMiB;
  constexpr std::uint64_t kBytesWithoutTop = 64 * kKiB;  // as of a fiber's stack
  const bool has_user_stack = sleeper.frame.pc != 0;
  const std::uint64_t live_bytes = sleeper.stack_top - sleeper.frame.sp + sizeof(Address);
  const bool complete = live_bytes <= kMostStackBytes;
  std::string stack;
  if (has_user_stack)
    stack = process::read_memory(thread->tid, sleeper.frame.sp, complete ? live_bytes : kBytesWithoutTop);
  if (!programs_.still_waits(sleeper)) return;

  waits_.expect_read_stack(thread, sleeper);
  const skl_sample header{.record = {.time = static_cast<__u64>(now()), .kind = SKL_RECORD_WAIT_STACK},
                          .end = static_cast<__u8>(has_user_stack ? SKL_WALK_NEEDS_TABLE : SKL_END_COMPLETE),
                          .flags = static_cast<__u8>(complete ? 0 : SKL_SAMPLE_SNAPSHOT_CUT),
                          .slot = Waits::kReadSlot};
  samples_.add_blocked(thread, header, sleeper.frame, std::move(stack));
}

}  // namespace skewless::collect
