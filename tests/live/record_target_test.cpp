#include <doctest/doctest.h>

#include <cmath>
#include <csignal>

#include "support/cgroup.h"
#include "support/recorder.h"
#include "support/stolen_time.h"

namespace skewless::test::record_target_test {
namespace {

std::uint64_t count_in(const Recorded& profile, const std::string& thread) {
  return profile.stacks.where([&](const FoldedStack& stack) { return stack.thread == thread; }).count();
}

TEST_CASE("-p samples those processes and their new children, and leaves them untouched") {
  const TempDir directory;
  const Background first("exec chain 1000");
  const Background second("until [ -e go ]; do sleep 0.01; done; lives work 0.2; touch done; sleep 1000",
                          directory.path());
  const Background bystander("exec shares 1000");
  let_run(first.pid(), 0.01);
  BackgroundRecord recorder(directory, fmt::format("-p {},{}", first.pid(), second.pid()));
  spit(directory / "go", "");
  wait_for_file(directory / "done");
  CHECK(slurp(fmt::format("/proc/{}/status", first.pid())).find("TracerPid:\t0") != std::string::npos);
  recorder.signal(SIGINT);
  CHECK(recorder.wait().status == 0);
  let_run(first.pid(), 0.01);

  const Recorded profile = open_recording(directory / "profile.skl");
  CHECK(profile.stacks.through("chain_end").share_with({"main", "link_100"}) == 1);
  CHECK(profile.stacks.through("in_child").count() > 150);
  CHECK(count_in(profile, "shares") == 0);
}

TEST_CASE("-p samples the descendants that exist already, and --no-children neither those nor later ones") {
  const TempDir directory;
  const Background parent(
      "sh -c 'chain 1000 & echo $!; wait' & until [ -e go ]; do sleep 0.01; done; lives work 0.1; touch done; exec "
      "shares 1000",
      directory.path());
  wait_until([&] { return !parent.out().empty(); });
  const TempDir with, without;
  BackgroundRecord all(with, fmt::format("-p {}", parent.pid()));
  BackgroundRecord alone(without, fmt::format("--no-children -p {}", parent.pid()));
  spit(directory / "go", "");
  wait_for_file(directory / "done");
  let_run(parent.pid(), 0.1);
  let_run(std::stoi(parent.out()), 0.1);
  // Its child runs on, which only the capture with children waits for.
  parent.signal(SIGKILL);
  CHECK(alone.wait().status == 0);
  all.signal(SIGINT);
  CHECK(all.wait().status == 0);

  const Recorded tree = open_recording(with / "profile.skl");
  CHECK(tree.stacks.through("chain_end").share_with({"main", "link_100"}) == 1);
  CHECK(count_in(tree, "lives") > 0);
  const Recorded one = open_recording(without / "profile.skl");
  CHECK(count_in(one, "shares") > 0);
  CHECK(count_in(one, "chain") + count_in(one, "lives") == 0);
}

TEST_CASE("-p misses no descendant that is forked while it attaches, and leaves skewless itself out") {
  const TempDir directory;
  // Each of a line of shells forks the next. The last works once the capture has begun.
  spit(directory / "line", "if [ -e pid ]; then lives work 0.1; touch done; else sleep 0.005; sh line; fi; true");
  const Recorded profile = record(
      directory, "--pid-file pid -p $$ -- sh -c 'until [ -e done ]; do sleep 0.01; done' & wait $!", "sh line &");
  CHECK(profile.stacks.through("in_child").count() > 50);
  CHECK(count_in(profile, "skewless") == 0);
}

TEST_CASE("-p takes a name, and a command beside it only sets the length") {
  const TempDir directory;
  const std::string name = fmt::format("{}-with-a-long-name", getpid());
  must(fmt::format("cp {} {}", workload("chain"), name), directory.path());
  const Background target(fmt::format("exec ./{} 1000", name), directory.path());
  wait_until([&] { return name.starts_with(slurp(fmt::format("/proc/{}/comm", target.pid())).substr(0, 15)); });
  const Recorded profile = record(directory, fmt::format("-p {} -- shares 0.3", name));
  CHECK(profile.stacks.through("chain_end").count() > 0);
  CHECK(count_in(profile, "shares") == 0);
  let_run(target.pid(), 0.01);
}

TEST_CASE("a server that puts itself into the background is named, with the way to follow it") {
  const TempDir directory;
  Background recorder("exec skewless record -- sh -c 'sleep 1000 & echo $!'", directory.path());
  const Outcome outcome = recorder.wait();
  INFO(outcome.err);
  const Pid server = std::stoi(outcome.out);
  CHECK(outcome.err.find(fmt::format("sleep (pid {}) is still running", server)) != std::string::npos);
  CHECK(outcome.err.find(fmt::format("skewless record -p {}\n", server)) != std::string::npos);
  CHECK(run("skewless record -- sh -c 'true & wait'", directory.path()).err.find("running") == std::string::npos);
}

TEST_CASE("-p ends when the process does") {
  const TempDir directory;
  const Background target("until [ -e pid ]; do sleep 0.01; done; exec shares 0.2", directory.path());
  CHECK(record(directory, fmt::format("--pid-file pid -p {}", target.pid())).stacks.through("sixty").count() > 80);
}

TEST_CASE("--cgroup samples its subtree, with processes that join later") {
  const TempDir directory;
  const TestCgroup cgroup;
  const Background member(fmt::format("echo $$ >{}/inner/cgroup.procs; exec chain 1000", cgroup.path()));
  const Background bystander("exec shares 1000");
  let_run(member.pid(), 0.02);
  BackgroundRecord recorder(directory, "--cgroup " + cgroup.path());
  must(fmt::format("echo $$ >{}/cgroup.procs; exec lives spawn 30", cgroup.path()));
  recorder.signal(SIGTERM);
  CHECK(recorder.wait().status == 0);

  const Recorded profile = open_recording(directory / "profile.skl");
  CHECK(profile.stacks.through("chain_end").share_with({"main", "link_100"}) == 1);
  CHECK(profile.stacks.through("in_child").count() > 100);
  CHECK(count_in(profile, "shares") == 0);
}

TEST_CASE("where perf_event is on cgroup v1, the perf engine samples a cgroup's processes and says so") {
  const TempDir directory;
  const TestCgroup cgroup;
  spit(directory / "controllers", "#subsys_name\thierarchy\tnum_cgroups\tenabled\nperf_event\t9\t1\t1\n");
  const std::string line =
      "unshare --mount sh -c 'mount --bind controllers /proc/cgroups; exec skewless record --engine perf -d 0.5 "
      "--cgroup " +
      cgroup.path() + "'";
  CHECK(run(line, directory.path()).err.find("it is empty") != std::string::npos);

  const Background member(fmt::format("echo $$ >{}/inner/cgroup.procs; exec chain 1000", cgroup.path()));
  const Background bystander("exec shares 1000");
  let_run(member.pid(), 0.02);
  CHECK(run(line, directory.path()).err.find("perf_event on cgroup v1") != std::string::npos);
  const Recorded profile = open_recording(directory / "profile.skl");
  CHECK(profile.stacks.through("chain_end").share_with({"main", "link_100"}) == 1);
  CHECK(count_in(profile, "shares") == 0);
}

TEST_CASE("--all, inside a container, samples what it can see by the pids that it sees") {
  const TempDir directory;
  const Background outside("exec shares 1000");
  spit(directory / "script",
       "chain 1000 & echo $!; skewless record --all -d 0.7 --pid-file pid -o all.skl &\n"
       "until [ -e pid ]; do sleep 0.01; done; lives work 0.1; wait $!");
  const Pid inner_pid = std::stoi(must("unshare --pid --fork --mount-proc sh script", directory.path()));
  const Recorded profile = open_recording(directory / "all.skl");
  CHECK(profile.stacks.through("chain_end").share_with({"main", "link_100"}) == 1);
  CHECK(profile.stacks.through("in_child").share_with({"main", "work", "in_child"}) == 1);
  CHECK(count_in(profile, "shares") == 0);
  Pid reported = 0;
  for (const auto& thread : profile.report["threads"].GetArray())
    if (std::string(thread["name"].GetString()) == "chain") reported = thread["pid"].GetInt();
  CHECK(reported == inner_pid);
}

TEST_CASE("a target in other PID and mount namespaces has our pids and its own files") {
  const TempDir directory;
  // Outside, another program has the same path.
  must(fmt::format("mkdir bin && cp '{}' bin/program", workload("shares")), directory.path());
  const std::string container = fmt::format(
      "unshare --pid --fork --mount-proc sh -c 'mount -t tmpfs none bin; cp \"{}\" bin/program; exec bin/program 0.3'",
      workload("chain"));
  const Recorded profile = record(directory, "-- " + container);
  CHECK(profile.stacks.through("chain_end").count() > 250);
  CHECK(profile.stacks.through("chain_end").share_with({"main", "link_100"}) == 1);
  CHECK(profile.report["threads"][0]["pid"].GetInt() > 1);
}

void make_root(const TempDir& directory) {
  must(fmt::format("mkdir root && cp '{0}' /bin/sh root/ && ldd '{0}' | grep -o '/[^ ]*' | xargs cp --parents -t root",
                   workload("lives")),
       directory.path());
}

TEST_CASE("short-lived processes in a chroot are named from the files inside it") {
  const TempDir directory;
  make_root(directory);
  const Stacks stacks = record(directory, "-- /usr/sbin/chroot root /lives spawn 40").stacks.through("in_child");
  CHECK(stacks.count() > 170);
  CHECK(stacks.share_with({"main", "work", "in_child"}) == 1);
}

TEST_CASE("a process in a chroot that ends before the collector looks is named through its parent") {
  const TempDir directory;
  make_root(directory);
  const std::string line = "exec /usr/sbin/chroot root /sh -c '/lives work 0.05; : >done; kill -STOP $$'";
  const Stacks stacks = record_with_collector_stopped(directory, line, "root/done").stacks.through("in_child");
  CHECK(stacks.count() > 20);
  CHECK(stacks.share_with({"main", "work", "in_child"}) == 1);
}

TEST_CASE("--cpu samples only there, and a collector confined to one CPU still samples the others") {
  REQUIRE(sysconf(_SC_NPROCESSORS_ONLN) >= 2);
  const std::string both = " -- sh -c 'taskset -c 0 shares 0.15 & taskset -c 1 chain 0.15; wait'";
  const Recorded only = record("--cpu 1" + both);
  CHECK(count_in(only, "chain") > 100);
  CHECK(only.stacks.through("sixty").count() == 0);
  CHECK(count_in(record(TempDir(), both, "taskset -c 0"), "chain") > 100);
}

TEST_CASE("--per-task follows threads and children too") {
  const Recorded launched = record("--per-task -- lives fork");
  CHECK(launched.stacks.through("in_child").count() > 170);
  CHECK(launched.stacks.share_complete() > 0.98);
  const Background target("exec lives first-exits 1000");
  wait_until([&] { return !target.out().empty(); });
  CHECK(record(fmt::format("--per-task -d 0.4 -p {}", target.pid())).stacks.through("in_child").share_complete() == 1);
}

TEST_CASE("two captures of one process at once each get their own samples" * doctest::test_suite("alone")) {
  const auto captures = undisturbed(0.03, [] {
    const TempDir one, other;
    const Background target(fmt::format("until [ -e {} ]; do sleep 0.01; done; exec chain 1", other / "pid"));
    BackgroundRecord fast(one, fmt::format("-p {}", target.pid()));
    BackgroundRecord slow(other, fmt::format("-F 499 -p {}", target.pid()));
    CHECK(fast.wait().status == 0);
    CHECK(slow.wait().status == 0);
    std::vector both{std::pair(open_recording(one / "profile.skl").stacks.through("chain_end"), 997),
                     std::pair(open_recording(other / "profile.skl").stacks.through("chain_end"), 499)};
    for (const auto& [stacks, hertz] : both) CHECK(stacks.share_with({"main", "link_100"}) == 1);
    return both;
  });
  for (const auto& [stacks, hertz] : captures) CHECK(std::abs(static_cast<double>(stacks.count()) / hertz - 1) < 0.1);
}

}  // namespace
}  // namespace skewless::test::record_target_test
