// Every limit of a capture, provoked, and what the account then says.
#include <doctest/doctest.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "support/recorder.h"
#include "support/records.h"

namespace skewless::test::limits_test {
namespace {

double share_labelled(const Stacks& stacks, const std::string& reason) {
  return stacks.share([&](const FoldedStack& stack) { return stack.has("[incomplete: " + reason + "]"); });
}

TEST_CASE("processes that find no room in the kernel are counted, and still have complete stacks") {
  const Recorded profile = record("-F 97 -- many_mappings 34000 1");
  CHECK(profile.report["lost"]["tables_full"].GetUint64() > 0);
  CHECK(profile.stacks.through("among_mappings").share_with({"main", "among_mappings"}) > 0.95);
}

// Lowers a setting of the kernel while it lives.
class LoweredSetting {
 public:
  LoweredSetting(std::string path, int value) : path_(std::move(path)), before_(slurp(path_)) {
    std::ofstream(path_) << value;
  }
  LoweredSetting(const LoweredSetting&) = delete;
  ~LoweredSetting() { std::ofstream(path_) << before_; }

 private:
  std::string path_;
  std::string before_;
};

TEST_CASE("a clock that the kernel throttles is counted" * doctest::test_suite("alone")) {
  const std::string release = must("uname -r");
  REQUIRE_MESSAGE(!(release.starts_with("6.16.") || release.starts_with("6.17.")),
                  "throttling a CPU clock may hang this kernel");
  const TempDir directory;
  const Background target("exec chain 1000");
  std::string clocks;
  SUBCASE("of a CPU") {}
  SUBCASE("of a thread") { clocks = "--per-task"; }
  SUBCASE("without BPF") { clocks = "--engine perf"; }
  BackgroundRecord recorder(directory, fmt::format("{} -F 3989 -p {}", clocks, target.pid()));
  {
    const LoweredSetting limit("/proc/sys/kernel/perf_event_max_sample_rate", 2000);
    let_run(target.pid(), 0.1);
  }
  recorder.signal(SIGINT);
  CHECK(recorder.wait().err.find("firing too often") != std::string::npos);
  CHECK(open_recording(directory / "profile.skl").report["lost"]["throttled"].GetUint64() > 0);
}

TEST_CASE("a stack that was walked with the table of an unloaded library is truncated there, and says so") {
  const TempDir directory;
  const Background target(fmt::format("until [ -e pid ]; do sleep 0.01; done; exec plugin_host 1 0.6 {} {}",
                                      workload("plugin_a.so"), workload("plugin_b.so")),
                          directory.path());
  BackgroundRecord recorder(directory, fmt::format("-p {}", target.pid()));
  let_run(target.pid(), 0.4);
  recorder.signal(SIGSTOP);
  let_run(target.pid(), 0.4);
  recorder.signal(SIGCONT);
  recorder.wait();
  const Stacks stacks = open_recording(directory / "profile.skl").stacks.through("work_in_b");
  INFO(stacks.text());
  CHECK(share_labelled(stacks, "stale_mapping") > 0.05);
  CHECK(share_labelled(stacks, "stale_mapping") + stacks.share_with({"use_b"}) == doctest::Approx(1));
}

TEST_CASE("a first sample of a stack that is too large to copy is labelled, and later ones are complete") {
  const Background target("exec heavy_stack 600 1000");
  wait_until([&] { return !target.err().empty(); });
  const Stacks stacks = record(fmt::format("-F 199 -d 1 -p {}", target.pid())).stacks;
  INFO(stacks.text());
  CHECK(share_labelled(stacks, "snapshot_limit") > 0);
  CHECK(share_labelled(stacks, "snapshot_limit") + stacks.share_with({"main", "descend"}) == doctest::Approx(1));
  CHECK(stacks.share_complete() > 0.5);
}

TEST_CASE("tables that are slow to build hold up no other process's samples") {
  const TempDir directory;
  // Code without CFI has to be decoded, which takes long.
  spit(directory / "code.s", fmt::format(".text\n.incbin \"{}\", 4000000, 16000000\n.section .note.GNU-stack\n",
                                         must("g++ -print-prog-name=cc1plus | tr -d '\\n'")));
  must(fmt::format("gcc -O2 -shared -fPIC -DSECONDS=0.01 -I'{}' '{}' code.s -o 1.so && for n in 2 3 4 5 6; do cp 1.so "
                   "$n.so; done",
                   source_path("tests/workloads"), source_path("tests/workloads/plugins/busy_at_load.c")),
       directory.path());
  const Stacks stacks =
      record(directory, "-F 4999 -- sh -c 'LD_PRELOAD=$(echo ./?.so) /bin/true; heavy_stack 40 0.6'", "SKEWLESS_CACHE=")
          .stacks;
  INFO(stacks.where([](const FoldedStack& stack) { return !stack.is_complete(); }).text());
  CHECK(stacks.through("at_bottom").share_with({"main", "descend"}) == 1);
  const Stacks loading = stacks.through("at_load");
  CHECK(loading.share_complete() + share_labelled(loading, "table_not_ready") == doctest::Approx(1));

  // Without the other process's copies to crowd them out, the samples wait for their table.
  const Stacks patient = record(directory, "-F 4999 -- env LD_PRELOAD=./1.so /bin/true", "SKEWLESS_CACHE=").stacks;
  CHECK_MESSAGE(patient.through("at_load").share_complete() == 1, patient.text());
}

TEST_CASE("with few descriptors a capture works, or names the limit") {
  const TempDir directory;
  for (const int limit : {24, 36}) {
    const Outcome refused = run(fmt::format("ulimit -n {}; skewless record -- true", limit), directory.path());
    CHECK(refused.status == 125);
    CHECK_MESSAGE(refused.err.find("ulimit -Hn") != std::string::npos, refused.err);
  }
  must(fmt::format("for n in $(seq 150); do cp '{}' $n.so; done", workload("busy_at_load.so")), directory.path());
  const Recorded profile =
      record(directory, "-- sh -c 'LD_PRELOAD=$(echo ./*.so) /bin/true'", "ulimit -n $((84 + 2 * $(nproc --all)));");
  const Stacks stacks = profile.stacks.where([](const FoldedStack& stack) { return stack.thread == "true"; });
  INFO(stacks.text());
  CHECK(stacks.share_complete() > 0.99);
  CHECK(stacks.through("at_load").count() > stacks.count() * 3 / 4);
}

TEST_CASE("code whose file cannot be had is labelled with that cause") {
  const TempDir directory;
  std::filesystem::copy_file(workload("chain"), directory / "gone");
  const Recorded profile = record_with_collector_stopped(directory, "./gone 0.2; rm gone; touch done; sleep 1000");
  const Stacks stacks = profile.stacks.where([](const FoldedStack& stack) { return stack.thread == "gone"; });
  CHECK_MESSAGE(share_labelled(stacks, "file_unreadable") > 0.9, stacks.text());
}

TEST_CASE("each segment ends with the kernel's own count of its samples") {
  const TempDir directory;
  const Background target("exec chain 1000");
  BackgroundRecord recorder(directory, fmt::format("--every 0.3 --buffer-size 32K -p {}", target.pid()));
  let_run(target.pid(), 0.4);
  recorder.signal(SIGSTOP);
  let_run(target.pid(), 0.8);
  recorder.signal(SIGCONT);
  let_run(target.pid(), 0.4);
  recorder.signal(SIGINT);
  recorder.wait();
  std::uint64_t lost = 0;
  int files = 0;
  for (std::string path; std::filesystem::exists(path = directory / fmt::format("profile.{}.skl", files + 1));
       ++files) {
    std::uint64_t taken = 0;
    for (const recording::SegmentEnd& end : records_in<recording::SegmentEnd>(path)) taken += end.taken;
    const std::uint64_t lost_here = open_recording(path).samples("lost");
    CHECK(taken == records_in<recording::Sample>(path).size() + lost_here);
    lost += lost_here;
  }
  CHECK(files >= 3);
  CHECK(lost > 0);
}

TEST_CASE("tables are cached where only we can write, and a damaged entry is built again") {
  const TempDir directory;
  const std::string cached = fmt::format("SKEWLESS_CACHE={}", directory / "cache");
  const auto is_complete = [&] {
    return record(directory, "-- chain 0.1", cached).stacks.through("chain_end").share_with({"main", "link_100"}) == 1;
  };
  const auto births = [&] { return must("stat -c '%n %i %w' cache/*", directory.path()); };
  CHECK(is_complete());
  const std::string first = births();
  CHECK(first.find(must(fmt::format("readelf -n '{}' | sed -n 's/.*Build ID: //p' | tr -d '\\n'",
                                    workload("chain")))) != std::string::npos);
  CHECK(must("stat -c %a cache", directory.path()) == "700\n");
  CHECK(is_complete());
  std::istringstream entries(first);
  for (std::string entry, again = births(); std::getline(entries, entry);)
    CHECK(again.find(entry) != std::string::npos);

  must("for entry in cache/*; do printf XXXX | dd of=$entry bs=1 seek=40 conv=notrunc; done", directory.path());
  CHECK(is_complete());

  must("rm cache/* && chmod 777 cache", directory.path());
  CHECK(is_complete());
  CHECK(must("ls cache", directory.path()).empty());
}

}  // namespace
}  // namespace skewless::test::limits_test
