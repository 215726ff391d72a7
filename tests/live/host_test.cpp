// What the machine around a capture can do to it.
#include <doctest/doctest.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "core/base/fd.h"
#include "support/recorder.h"
#include "support/records.h"

namespace skewless::test::host_test {
namespace {

// What the kernel does to the events of a CPU that goes offline, without taking one offline.
void stop_perf_events_of(Pid pid) {
  const Fd process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  for (const auto& entry : std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", pid))) {
    std::error_code closed;
    if (std::filesystem::read_symlink(entry, closed) != "anon_inode:[perf_event]") continue;
    const Fd event(static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), std::stoi(entry.path().filename()), 0)));
    ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
  }
}

TEST_CASE("a CPU that goes offline and returns is sampled again, and the user is told") {
  const TempDir directory;
  const Background target("until [ -e go ]; do sleep 0.01; done; exec chain 1000", directory.path());
  BackgroundRecord recorder(directory, fmt::format("--engine bpf -p {}", target.pid()));
  stop_perf_events_of(recorder.pid());
  // Meanwhile the kernel tells nothing of this exec.
  spit(directory / "go", "");
  wait_until([&] { return recorder.err().find("came online") != std::string::npos; });
  let_run(target.pid(), 1.4);
  recorder.signal(SIGINT);
  recorder.wait();
  const Stacks stacks = open_recording(directory / "profile.skl").stacks;
  INFO(stacks.text());
  CHECK(stacks.count() > 300);
  CHECK(stacks.share_with({"main", "link_100"}) > 0.95);
}

TEST_CASE("a time namespace around skewless, its target or both changes nothing") {
  const std::string ahead = "unshare --fork --time --monotonic 100000 --boottime 300000";
  const std::string behind = "unshare --fork --time --monotonic -20";
  std::string outer, inner;
  SUBCASE("ahead") { outer = ahead; }
  SUBCASE("behind") { outer = behind; }
  SUBCASE("two") { outer = behind, inner = ahead; }
  const TempDir directory;
  must(fmt::format("cp '{}' '{}' '{}' .", workload("chain"), workload("generated_code"), workload("marking")),
       directory.path());
  const std::string work =
      "unshare --mount sh -c 'mount -t tmpfs none /tmp; ./chain 0.1; ./generated_code dump; ./marking then-wait'";
  const Recorded profile = record(directory, fmt::format("-- {} {}", inner, work), outer);
  INFO(outer, inner, profile.stacks.text());
  CHECK(profile.stacks.through("chain_end").share_with({"main", "link_100"}) == 1);
  CHECK(profile.stacks.through("spin_first").share_with({"run_first", "first_code", "spin_first"}) == 1);
  CHECK(profile.stacks.through("spin_second").share_with({"run_second", "second_code", "spin_second"}) == 1);
  const Nanos marked = records_in<recording::Marker>(directory / "profile.skl").at(0).time;
  CHECK(marked < now());
  CHECK(marked > records_in<recording::Sample>(directory / "profile.skl").at(0).time);
}

TEST_CASE("ticks that the kernel skips because the CPU is busy with BPF are counted" * doctest::test_suite("alone")) {
  const Recorded profile = record("-- map_updates 0.5");
  const auto missing = 498 - static_cast<double>(profile.samples("recorded"));
  REQUIRE(missing > 40);
  CHECK(static_cast<double>(profile.samples("missed_ticks")) > missing / 2);
}

}  // namespace
}  // namespace skewless::test::host_test
