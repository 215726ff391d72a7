#include "capture/features/waits/waits.h"

#include <doctest/doctest.h>

#include "pipeline/replay.h"

namespace skewless::test::waits_test {
namespace {

constexpr Pid kWaiter = kFirstPid, kWaker = kFirstPid + 1;

struct Waiting : Replay {
  Waiting() {
    kernel.exec(kWaiter, first_program);
    kernel.map(kWaiter, plugin_a);
    kernel.start_thread(kWaiter, kWaker);
  }
  void end_wait(Nanos since, Nanos woken, __u32 flags) {
    kernel.pass(2 * kMillisecond);
    kernel.send(skl_wait{.record = {.time = static_cast<__u64>(kernel.now()), .kind = SKL_RECORD_WAIT},
                         .since = static_cast<__u64>(since),
                         .woken = static_cast<__u64>(woken),
                         .blocked_weight = static_cast<__u64>(woken - since),
                         .stack_time = static_cast<__u64>(since),
                         .pid = kWaiter,
                         .tid = kWaiter,
                         .flags = flags,
                         .waker_tid = kWaker});
  }

  capture::Waits waits{kernel.pipeline(), kernel.reader(), kMillisecond};
  const Address work = plugin_a.address_of("work_in_a");
};

TEST_CASE_FIXTURE(Waiting, "a wait keeps its stack and its waker's, whichever of them has to wait for a table") {
  bool waiter_is_late = false;
  SUBCASE("the waiter's") { waiter_is_late = true; }
  SUBCASE("the waker's") {}
  kernel.hold_back_tables(true);
  const Nanos since = waiter_is_late ? kernel.snapshot(kWaiter, kWaiter, work, first_start, SKL_RECORD_WAIT_STACK)
                                     : kernel.sample(kWaiter, kWaiter, {work, first_start}, SKL_RECORD_WAIT_STACK);
  kernel.pass(50 * kMillisecond);
  const Nanos woken = kernel.snapshot(kWaiter, kWaker, work, first_start, SKL_RECORD_WAKER_STACK);
  end_wait(since, woken, SKL_WAIT_WAKER_STACK);
  run(kSecond);
  kernel.hold_back_tables(false);

  const auto recorded = finish()->records<recording::Wait>();
  REQUIRE(recorded.size() == 1);
  const recording::Wait& wait = recorded[0];
  CHECK((wait.start == since && wait.blocked == 51 * kMillisecond && wait.runnable == 2 * kMillisecond));
  CHECK((wait.stack != 0 && wait.stack_end == SKL_END_COMPLETE));
  CHECK((wait.waker_kind == recording::WakerKind::thread && wait.waker != 0 && wait.waker != wait.thread));
  CHECK((wait.waker_stack != 0 && wait.waker_stack_end == SKL_END_COMPLETE));
  CHECK(waits.take_lost() == 0);
}

TEST_CASE_FIXTURE(Waiting, "a wait whose stack found no room in the ring is counted, and takes no other wait's") {
  const Nanos earlier = kernel.sample(kWaiter, kWaiter, {work, first_start}, SKL_RECORD_WAIT_STACK);
  end_wait(earlier, earlier + kMillisecond, 0);
  end_wait(kernel.now(), kernel.now() + kMillisecond, 0);
  CHECK(finish()->records<recording::Wait>().size() == 1);
  CHECK(waits.take_lost() == 1);
}

}  // namespace
}  // namespace skewless::test::waits_test
