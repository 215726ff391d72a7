#include <doctest/doctest.h>

#include "support/critical_path.h"
#include "support/scripted_waits.h"

namespace skewless::test::critical_path_test {
namespace {

const ScriptedWaits::Frames kExiting{.kernel = {"do_exit"}};

// A parent forks a slow job at 10 ms and a quick one at 20, and waits. The quick one's exit wakes it at 500; the slow
// one exits at 505, while it runs. It forks the last job at 510, whose exit wakes it at 900.
TEST_CASE_FIXTURE(ScriptedWaits, "a child that exits while its parent is busy stays on the critical path") {
  process(1, "parent", 0, 910);
  process(2, "slow", 10, 505, 100);
  process(3, "quick", 20, 500, 100);
  process(4, "last", 510, 900, 100);
  waits(1, 30, 500, {{"main"}, {"do_wait"}}, by(3, kExiting));
  waits(1, 520, 900, {{"main"}, {"do_wait"}}, by(4, kExiting));
  runs(1, 909, 910, {{"main"}});
  save();

  Path path = read_path(directory / "p.skl");
  CHECK(path.seconds["slow"] == doctest::Approx(0.495));
  CHECK(path.seconds["last"] == doctest::Approx(0.390));
  CHECK(path.seconds["parent"] == doctest::Approx(0.025));
  CHECK(path.seconds["quick"] == 0);
  CHECK(report("--critical-path")["critical_path_inferred_links"].GetInt() == 1);
}

TEST_CASE_FIXTURE(ScriptedWaits, "the critical path starts from the thread that ended the process") {
  process(1, "app", 0, 500);
  thread(2, "worker", 490);
  thread(3, "background", 520);
  runs(2, 0, 490, {{"merge"}});
  runs(3, 0, 500, {{"checksum"}});
  waits(1, 0, 490, {{"main"}, {"futex_wait"}}, by(2, kExiting));
  std::string last = "app";
  SUBCASE("as the command") {}
  SUBCASE("as a child, whose last thread wakes the parent") {
    last = "shell";
    script.add(recording::Process{1, 100, 103, "app", ScriptedRecording::at(0), ScriptedRecording::at(520), {}, 0});
    process(4, "shell", 0, 530);
    waits(4, 0, 521, {{"main"}, {"do_wait"}}, by(3, kExiting));
  }
  runs(3, 519, 520, kExiting);
  save();
  for (const auto& [options, merging] : {std::pair("", 0.49), {"--to 0.2", 0.2}}) {
    const Json path = report(std::string("--critical-path ") + options);
    CHECK(text(path["critical_path_functions"][0]["function"]) == "merge");
    CHECK(path["critical_path_functions"][0]["seconds"].GetDouble() == doctest::Approx(merging));
    CHECK(text(path["critical_path_end"]["thread"]) == last);
  }
}

TEST_CASE_FIXTURE(ScriptedWaits, "a main thread that leaves early does not end the critical path") {
  script.add(recording::Process{1, 100, 0, "app", ScriptedRecording::at(0), ScriptedRecording::at(500), {}, 0});
  thread(1, "app", 10);
  thread(2, "worker", 500);
  runs(2, 0, 500, {{"merge"}});
  save();
  CHECK(holds(skewless("report p.skl --critical-path").out, "at 0.500 s in worker (tid 101), which exited last"));
}

TEST_CASE_FIXTURE(ScriptedWaits, "the critical path of a server ends in its one worker, or asks for a thread") {
  thread(2, "worker-1");
  thread(3, "VM Periodic");
  runs(2, 0, 400, {{"handle"}});
  waits(2, 400, 1000, {{"handle"}, {"do_nanosleep"}}, kTimer);
  waits(3, 0, 999, {.kernel = {"futex_wait"}, .runtime = {"WatcherThread::run"}}, kTimer);
  runs(3, 999, 1001, {.runtime = {"WatcherThread::run"}});
  SUBCASE("one worker") {
    save();
    CHECK(holds(skewless("report p.skl --critical-path").out, "in worker-1 (tid 101), which did nearly all the work"));
  }
  SUBCASE("two") {
    thread(4, "worker-2");
    runs(4, 0, 300, {{"handle"}});
    save();
    const Outcome asked = skewless("report p.skl --critical-path");
    CHECK(asked.status == 2);
    CHECK(holds(asked.err, "--thread"));
    CHECK(holds(asked.err, "The busiest: 'worker-1' (pid 100), 'worker-2' (pid 100)"));
    CHECK(text(report("--critical-path --thread worker")["critical_path_end"]["thread"]) == "worker-1");
    CHECK(text(report("--critical-path --thread worker-2")["critical_path_end"]["thread"]) == "worker-2");
  }
}

TEST_CASE_FIXTURE(ScriptedWaits, "with the critical path, a filter works or is refused") {
  process(1, "make", 0, 400);
  for (const int job : {0, 1}) {
    const auto id = static_cast<std::uint32_t>(2 + job);
    process(id, "cc", 200 * job + 1, 200 * job + 199, 100);
    waits(1, 200 * job + 1, 200 * job + 200, {{"main"}, {"do_wait"}}, by(id, kExiting));
  }
  save();
  for (const std::string filter : {"--state running", "--state waiting", "--focus main"}) {
    const Outcome refused = skewless("report p.skl --critical-path " + filter);
    CHECK(refused.status == 2);
    CHECK(holds(refused.err, "does not go with --focus or --state"));
  }
  CHECK(holds(skewless("report p.skl --critical-path --merge").out, "cc (2 merged)"));
  CHECK(report("--critical-path --pid 101")["critical_path_end"]["pid"].GetInt() == 101);
}

TEST_CASE_FIXTURE(ScriptedWaits, "the critical path names the threads that ran while it slept or waited for a socket") {
  process(1, "app", 0, 1000);
  process(2, "xz", 10, 950, 100);
  runs(2, 10, 100, {{"start_up"}});
  runs(2, 100, 900, {{"compress"}});
  SUBCASE("a sleep") { waits(1, 100, 990, {{"main"}, {"do_nanosleep"}}, kTimer); }
  SUBCASE("a socket") { waits(1, 100, 990, {{"main"}, {"tcp_recvmsg"}}, kNetwork); }
  runs(1, 999, 1000, {{"main"}});
  save();
  const Json path = report("--critical-path");
  REQUIRE(path["critical_path_meanwhile"].Size() == 1);
  CHECK(path["critical_path_meanwhile"][0]["cpu_seconds"].GetDouble() == doctest::Approx(0.8));
  const std::string shown = skewless("report p.skl --critical-path").out;
  CHECK(shown.find("xz (pid 101, tid 101) for 800 ms") < shown.find("Critical path by process"));
}

TEST_CASE_FIXTURE(ScriptedWaits, "the critical path owns up to the waits that were not kept") {
  process(1, "app", 0, 1000);
  runs(1, 0, 400, {{"main"}});
  script.add(recording::Wait{.thread = 1,
                             .start = ScriptedRecording::at(999),
                             .blocked = kMillisecond,
                             .blocked_weight = 600 * kMillisecond,
                             .skipped = 599,
                             .stack = script.stack({"main"})});
  runs(1, 1000, 1001, {{"main"}});
  save();
  CHECK(report("--critical-path")["critical_path_unkept_seconds"].GetDouble() == doctest::Approx(0.599));
  CHECK(holds(skewless("report p.skl --critical-path").out, "waits too short to be kept"));
}

}  // namespace
}  // namespace skewless::test::critical_path_test
