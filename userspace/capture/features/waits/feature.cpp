#include "capture/features/waits/feature.h"

#include <set>

#include "capture/features/waits/waits.h"

namespace skewless::capture {
namespace {

// Looks after the threads whose waits the tracepoints have not seen begin, or have not seen end.
class WaitHooks final : public pipeline::Hooks {
 public:
  explicit WaitHooks(const BpfParts& parts)
      : parts_(parts), programs_(parts.sampler.object()), waits_(parts.pipeline, parts.ring, parts.settings.period()) {}

  void start(Nanos time) override {
    waits_.forget_all();
    programs_.attach(parts_.settings.cpus);
    follow_sleepers(time);
  }
  void drained(Nanos since, Nanos until) override {
    parts_.pipeline.recorder.add_loss({recording::LossKind::waits, since, until, waits_.take_lost()});
  }
  void end_segment(Nanos time, Nanos) override {
    if (programs_.are_attached()) last_waits_ = open_waits(time, SKL_LONG_WAIT_NS);
    waits_.record_unfinished(std::exchange(last_waits_, {}), time);
  }
  void stop(Nanos drained_until) override {
    last_waits_ = open_waits(drained_until, 0);
    programs_.detach();
  }
  void thread_forgotten(const process::Thread& thread) override { waits_.forget(thread); }

 private:
  // Begins a wait at `time` for each of the target's threads that is off the CPU already.
  void follow_sleepers(Nanos time) {
    std::set<Pid> pids;
    for (const Pid pid : parts_.target.members())
      if (!parts_.target.has_yet_to_exec(pid)) pids.insert(pid);
    if (pids.empty()) return;
    for (const Sleeper& sleeper : programs_.sleepers())
      if (!sleeper.is_followed() && pids.contains(static_cast<Pid>(sleeper.wait.pid))) programs_.follow(sleeper, time);
    open_waits(time, 0);
  }

  // The waits that began by `time` and go on. Those of at least this age get a stack, which is read without stopping or
  // tracing the thread. The process table must be up to date until `time`.
  std::vector<OpenWait> open_waits(Nanos time, Nanos age) {
    std::vector<OpenWait> open;
    for (const Sleeper& sleeper : programs_.sleepers()) {
      const skl_wait& wait = sleeper.wait;
      const auto since = static_cast<Nanos>(wait.since);
      if (!sleeper.is_followed() || since > time) continue;
      open.push_back(
          {parts_.pipeline.sampled_thread(static_cast<Pid>(wait.pid), static_cast<Pid>(wait.tid), since), wait});
      if (time - since >= age && waits_.lacks_stack(open.back())) read_stack(sleeper, open.back().thread);
    }
    return open;
  }

  void read_stack(const Sleeper& sleeper, const std::shared_ptr<process::Thread>& thread) {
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
    parts_.ring.add_sleeping(thread, header, sleeper.frame, std::move(stack));
  }

  const BpfParts parts_;
  WaitPrograms programs_;
  Waits waits_;
  std::vector<OpenWait> last_waits_;  // those that go on as the segment ends
};

}  // namespace

BpfFeature wait_feature() {
  return {WaitPrograms::configure,
          [](const BpfParts& parts) { parts.pipeline.add(std::make_unique<WaitHooks>(parts)); }};
}

}  // namespace skewless::capture
