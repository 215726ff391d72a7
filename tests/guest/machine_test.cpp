// What needs a whole machine to itself. tools/check-kernels runs these, in guests.
#include <doctest/doctest.h>

#include <algorithm>

#include "support/recorded.h"

namespace skewless::test::machine_test {
namespace {

void require_guest() {
  REQUIRE_MESSAGE(slurp("/proc/cmdline").find("skewless.guest") != std::string::npos,
                  "This test takes over the machine. Run it with tools/check-kernels.");
}

// Until the tables are in, each of its samples copies a frame of 100 KB, so these captures have a large ring.
void check_odd_frames(const Stacks& all) {
  const Stacks stacks = all.through("spin");
  INFO(all.text());
  CHECK(stacks.count() > 50);
  CHECK(stacks.share_with({"main", "odd_frames", "realigned", "realigned_with_alloca", "huge_frame", "spin"}) == 1);
}

TEST_CASE("quick: a program without frame pointers has complete stacks, walked in the kernel") {
  const Recorded profile = record("-F 199 --buffer-size 128M -- hard_stacks 1.5 odd_frames");
  check_odd_frames(profile.stacks);
  CHECK(profile.samples("lost") == 0);
  CHECK(profile.samples("unwound_in_kernel") * 2 > profile.samples("recorded"));
}

TEST_CASE("--all samples every process, and kernel threads") {
  require_guest();
  const Background program("exec hard_stacks 100 odd_frames");
  // Samepage merging keeps its kernel thread busy for as long as there is memory to compare.
  const Background merged(
      "echo 0 >/sys/kernel/mm/ksm/sleep_millisecs && echo 1 >/sys/kernel/mm/ksm/run && exec mergeable");
  const Recorded profile = record("-F 199 --buffer-size 128M --all -d 3");
  must("echo 0 >/sys/kernel/mm/ksm/run");
  check_odd_frames(profile.stacks);

  const Stacks thread = profile.stacks.where([](const FoldedStack& stack) { return stack.thread == "ksmd"; });
  INFO(thread.text());
  CHECK(thread.share([](const FoldedStack& stack) {
    return stack.is_complete() &&
           std::ranges::all_of(stack.frames, [](const auto& frame) { return frame.ends_with("_[k]"); });
  }) == 1);
  CHECK(thread.share_with({"ksm_scan_thread_[k]"}) > 0.9);
}

TEST_CASE("with a CPU offline, the others are sampled") {
  require_guest();
  must("echo 0 >/sys/devices/system/cpu/cpu1/online");
  const Outcome outcome =
      run("skewless record -F 199 --buffer-size 128M -o /tmp/offline.skl -- hard_stacks 1 odd_frames");
  must("echo 1 >/sys/devices/system/cpu/cpu1/online");
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  check_odd_frames(open_recording("/tmp/offline.skl").stacks);
}

TEST_CASE("a CPU that goes offline midway does not end the capture") {
  require_guest();
  const Recorded profile = record(
      "-F 199 --buffer-size 128M -- sh -c 'cd /sys/devices/system/cpu/cpu1; echo 0 >online; hard_stacks 1 odd_frames; "
      "echo 1 >online'");
  check_odd_frames(profile.stacks);
}

#ifdef __x86_64__
TEST_CASE("a 32-bit process has frame-pointer stacks, and their label") {
  const Stacks stacks = record("-F 199 -d 1 -- compat32").stacks.through("inner");
  INFO(stacks.text());
  CHECK(stacks.share([](const FoldedStack& stack) {
    return stack.has_exactly({"[incomplete: frame_pointers]", "_start", "outer", "middle", "inner"});
  }) == 1);
}
#else
TEST_CASE("return addresses that are signed give complete stacks") {
  REQUIRE(slurp("/proc/cpuinfo").find(" paca") != std::string::npos);
  check_odd_frames(record("-F 199 --buffer-size 128M -- signed_stacks 1 odd_frames").stacks);
}
#endif

}  // namespace
}  // namespace skewless::test::machine_test
