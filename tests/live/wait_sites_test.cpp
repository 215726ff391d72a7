#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <sstream>

#include "support/json_rows.h"
#include "support/profiler_cli.h"
#include "support/recorder.h"
#include "support/stolen_time.h"

namespace skewless::test::wait_sites_test {
namespace {

// Kernels before 6.15 walk a stack as its wait begins.
std::string either_kernel() {
  std::string prefix;
  SUBCASE("on this kernel") {}
  SUBCASE("as on an older kernel") { prefix = "SKEWLESS_ASSUME_KERNEL=6.6"; }
  return prefix;
}

TEST_CASE("the contended lock comes first, with its holder and its time, and the idle pool last" *
          doctest::test_suite("alone")) {
  const TempDir directory;
  const Recorded profile = record_wakers(directory, "-- held_up locks", either_kernel());
  const std::string shown = must("skewless report --waits profile.skl", directory.path());
  INFO(shown);
  double slow = 0, quick = 0;
  std::istringstream(profile.outcome.out) >> slow >> quick;
  const rapidjson::Value& first = profile.report["wait_sites"][0];
  CHECK(text(first["function"]) == "look_up");
  CHECK(text(first["kind"]) == "lock");
  CHECK(std::abs(first["seconds"].GetDouble() / slow - 1) < 0.1);
  CHECK(first["count"].GetInt() <= 12);
  CHECK(first["count"].GetInt() >= 10);
  CHECK(first["max_seconds"].GetDouble() >= slow / 12);
  CHECK(text(first["wakers"][0]["thread"]) == "indexer");
  CHECK(text(first["wakers"][0]["function"]) == "rebuild_index");
  CHECK(first["wakers"][0]["seconds"].GetDouble() > 0.9 * slow);
  CHECK(text(site(profile.report, "read_counter", "lock")["wakers"][0]["function"]) == "bump_counter");

  double idle_in_pool = 0;
  for (const rapidjson::Value& row : profile.report["wait_sites"].GetArray())
    if (text(row["function"]) == "await_job" && row["idle"].GetBool()) idle_in_pool += row["seconds"].GetDouble();
  CHECK(idle_in_pool > 7 * slow);
  CHECK(holds(shown.substr(shown.find("look_up (held_up.c:")), "woken by indexer in rebuild_index (held_up.c:"));
  CHECK(holds(shown.substr(shown.find("Idle threads")), "pool ×8"));
  const std::string overview = must("skewless report profile.skl", directory.path());
  CHECK(holds(overview.substr(overview.find("Top waits")), "woken by indexer in rebuild_index"));
}

TEST_CASE("a pool of connections that is too small is the first row") {
  const Recorded profile = record("--off-cpu -- held_up starved");
  const rapidjson::Value& first = profile.report["wait_sites"][0];
  CHECK(text(first["function"]) == "get_connection");
  CHECK_FALSE(first["idle"].GetBool());
  CHECK(text(first["wakers"][0]["function"]) == "handle_request");
}

TEST_CASE("each wait has its kind, and an interrupt's bystander is never the waker" * doctest::test_suite("alone")) {
  const TempDir directory;
  const Recorded profile = record_wakers(directory, "-- held_up kinds", either_kernel());
  INFO(must("skewless report --waits --top 0 profile.skl", directory.path()));
  const std::vector<std::array<std::string, 4>> expected{
      {"on_disk", "disk", "[disk]", ""},          {"on_page", "page_fault", "[disk]", ""},
      {"on_socket", "network", "[network]", ""},  {"on_pipe", "pipe", "sender", "send_late"},
      {"on_poll", "poll", "sender", "send_late"}, {"on_child", "child", "held_up", "[exit]"},
      {"on_timer", "sleep", "[timer]", ""}};
  for (const auto& [function, kind, thread, waker_function] : expected) {
    const rapidjson::Value& waker = row_with(site(profile.report, function, kind)["wakers"], "thread", thread);
    CHECK(text(waker["function"]) == waker_function);
  }
  for (const rapidjson::Value& row : profile.report["wait_sites"].GetArray())
    if (text(row["function"]).starts_with("on_") && text(row["kind"]) != "lock")
      for (const rapidjson::Value& waker : row["wakers"].GetArray()) CHECK(text(waker["thread"]) != "bystander");
}

TEST_CASE("a wait is split into the time blocked and the time then spent waiting for a CPU" *
          doctest::test_suite("alone")) {
  // The sleeper may run only when nothing else wants its CPU.
  const Recorded profile =
      record_wakers(TempDir(), "-- taskset -c 0 sh -c 'shares 0.5 & chrt --idle 0 sleep 0.05; wait'");
  const Stacks sleeping = profile.stacks.through("nanosleep");
  CHECK(std::abs(static_cast<double>(sleeping.through("[blocked]").count()) - 50) < 10);
  const rapidjson::Value& row = row_with(profile.report["wait_sites"], "kind", "sleep");
  CHECK(row["blocked_seconds"].GetDouble() >= 0.049);
  CHECK(row["runnable_seconds"].GetDouble() > 0);
  CHECK(row["seconds"].GetDouble() ==
        doctest::Approx(row["blocked_seconds"].GetDouble() + row["runnable_seconds"].GetDouble()));
}

TEST_CASE("under constant switching few waits are kept, and their totals stay true" * doctest::test_suite("alone")) {
  const TempDir directory;
  const std::string prefix = either_kernel();
  const Recorded profile = undisturbed(
      0.03, [&] { return record(directory, "--off-cpu -- chrt -b 0 taskset -c 0 held_up rally 2", prefix); });
  std::istringstream out(profile.outcome.out);
  std::string name;
  double all_blocks = 0;
  for (double life = 0, cpu = 0, blocks = 0; out >> name >> life >> cpu >> blocks; all_blocks += blocks) {
    const Json own =
        parse_json(must(fmt::format("skewless report --json --thread '^{}$' profile.skl", name), directory.path()));
    double waiting = 0;
    for (const rapidjson::Value& row : own["wait_sites"].GetArray()) waiting += row["seconds"].GetDouble();
    INFO(name, " lived ", life, " s, ran ", cpu, " s and waited ", waiting, " s");
    CHECK(std::abs((cpu + waiting) / life - 1) < 0.05);
  }
  const rapidjson::Value& waits = profile.report["waits"];
  CHECK(all_blocks > 10'000);
  CHECK(waits["seen"].GetDouble() > 0.95 * all_blocks);
  // A burst on each CPU, and then one in four periods.
  CHECK(waits["kept"].GetUint64() < 2 * 800 + 997 * profile.report["capture"]["seconds"].GetDouble() / 4);
  CHECK(holds(must("skewless report profile.skl", directory.path()), "kept, and weighted"));
}

TEST_CASE("a wait that begins amid constant switching and outlasts the capture has its stack" *
          doctest::test_suite("alone")) {
  const TempDir directory;
  const Background target("exec chrt -b 0 taskset -c 0 held_up rally 1000");
  BackgroundRecord recorder(directory, fmt::format("--off-cpu -p {}", target.pid()));
  let_run(target.pid(), 0.3);
  target.signal(SIGSTOP);
  usleep(300'000);
  recorder.signal(SIGINT);
  REQUIRE(recorder.wait().status == 0);
  const Stacks stopped = open_recording(directory / "profile.skl").stacks.through("get_signal_[k]").through("play");
  CHECK(stopped.count() > 2 * 280);
  CHECK(stopped.share_complete() == 1);
}

TEST_CASE("a wait that spans segments counts once") {
  const Recorded profile = record_wakers(TempDir(), "--last 2 -- sleep 0.9");
  const rapidjson::Value& row = row_with(profile.report["wait_sites"], "kind", "sleep");
  CHECK(row["count"].GetInt() == 1);
  CHECK(std::abs(row["blocked_seconds"].GetDouble() - 0.9) < 0.05);
  CHECK(text(row["wakers"][0]["thread"]) == "[timer]");
  CHECK(std::abs(static_cast<double>(profile.stacks.through("[blocked]").through("nanosleep").count()) - 897) < 50);
}

TEST_CASE("a cgroup's CPU limit is named as the cause" * doctest::test_suite("alone")) {
  const bool version_1 = std::filesystem::exists("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  const TempDir directory;
  // In version 1 a group under our own keeps every limit that is set on that.
  const std::string parent = version_1
                                 ? "/sys/fs/cgroup/cpu$(sed -n 's/^[0-9]*:cpu\\(,cpuacct\\)\\?://p' /proc/self/cgroup)"
                                 : "/sys/fs/cgroup";
  spit(directory / "limited", fmt::format(R"(group={}/skewless-test-$$
mkdir "$group" && echo 20000 >"$group/{}" || exit
sh -c 'echo $$ >"$0/cgroup.procs" && exec shares 0.15' "$group"
rmdir "$group")",
                                          parent, version_1 ? "cpu.cfs_quota_us" : "cpu.max"));
  const Recorded profile = record(directory, "--off-cpu -- sh limited");
  const std::string shown = must("skewless report --waits profile.skl", directory.path());
  INFO(shown);
  const rapidjson::Value& first = profile.report["wait_sites"][0];
  CHECK(text(first["kind"]) == "cpu");
  CHECK(first["throttled_seconds"].GetDouble() > 0.1);
  CHECK(holds(shown, "held back by its cgroup's CPU limit"));
}

TEST_CASE("the Firefox Profiler shows each wait's kind and waker, and each process's command line") {
  const TempDir directory;
  record_wakers(directory, "--command-lines -o profile.json -- held_up locks");
  const ProfilerCli viewer(directory / "profile.json");
  const Json threads = viewer.ask("thread list --limit 0");
  const auto count = [&](const std::string& thread, const std::string& search, const std::string& name) {
    const std::string handle = text(row_with(threads["threads"], "name", thread)["threadHandle"]);
    const Json markers = viewer.ask(fmt::format("thread markers --thread {} --search '{}'", handle, search));
    return counts_by(markers["byType"], "markerName", "count")[name];
  };
  CHECK(count("reader", "indexer in rebuild_index", "Wait: lock") >= 10);
  CHECK(count("indexer", "timer", "Wait: sleep") == 12);
  CHECK(count("GeckoMain", "held_up locks", "skewless: command line") == 1);
}

}  // namespace
}  // namespace skewless::test::wait_sites_test
