// `record -e` and `skewless events`.
#include <doctest/doctest.h>

#include <cmath>
#include <csignal>
#include <map>
#include <sstream>

#include "support/recorder.h"

namespace skewless::test::events_test {
namespace {

std::string probe() { return workload("events") + ":probed"; }

// One event of profile.skl, whose account must agree with the kernel's count.
struct EventView {
  EventView(const TempDir& directory, const std::string& name, const std::string& file = "profile.skl")
      : stacks(must(fmt::format("skewless export {} --format folded --event '{}'", file, name), directory.path())),
        report(parse_json(must(fmt::format("skewless report {} --json --event '{}'", file, name), directory.path()))) {
    CHECK_MESSAGE(report["warnings"].Empty(), report["warnings"][0].GetString());
    CHECK(samples("taken") == samples("recorded") + samples("lost"));
    for (const auto& event : report["events"].GetArray())
      if (event["name"].GetString() == name && event.HasMember("occurred")) occurred = event["occurred"].GetUint64();
  }
  std::uint64_t samples(const char* field) const { return report["samples"][field].GetUint64(); }

  Stacks stacks;
  Json report;
  std::uint64_t occurred = 0;
};

void capture(const TempDir& directory, const std::string& arguments) {
  must("skewless record -o profile.skl " + arguments, directory.path());
}

EventView record_event(const std::string& name, const std::string& arguments) {
  const TempDir directory;
  capture(directory, fmt::format("-e '{}' {}", name, arguments));
  return {directory, name};
}

void check_near(std::uint64_t count, double expected, double part = 0.01) {
  CHECK_MESSAGE(std::abs(static_cast<double>(count) - expected) <= part * expected, count, " against ", expected);
}

TEST_CASE("page faults are as many as perf stat counts") {
  need("linux-perf python3");
  std::string command = "events faults 20000";
  SUBCASE("in a loop") {}
  SUBCASE("in short processes") {
    command = "setarch -R sh -c 'for i in 1 2 3 4; do /usr/bin/python3 -Bc \"import json\"; done'";
  }
  must(command);  // pages that are cached are mapped several at a time
  const double counted = std::stod(must(fmt::format("perf stat -x, -e page-faults -- {} 2>&1", command)));
  const EventView faults = record_event("page-faults", "-- " + command);
  INFO(faults.stacks.text());
  check_near(faults.occurred, counted);
  check_near(faults.stacks.count(), counted);
  CHECK(faults.stacks.share_complete() > 0.99);
}

TEST_CASE("two callers that alternate get half each, when one call in two or in four is sampled") {
  for (const char* count : {"2", "4"}) {
    const EventView calls = record_event(probe(), fmt::format("-c {} -- events alternate 4000", count));
    INFO(calls.stacks.text());
    check_near(calls.stacks.count(), 8000);
    check_near(calls.stacks.through("many").count(), 4000, 0.12);
  }
}

TEST_CASE("system calls have the names and the counts that strace gives" * doctest::test_suite("alone")) {
  need("strace");
  const std::string command = "sh -c 'ls -lR /usr/include/linux | sort | wc; find /usr/include -size +1 | wc'";
  const TempDir directory;
  must("strace -fc -U calls,name -o counts " + command, directory.path());
  // On a busy machine the collector falls behind at the start, and a smaller ring would thin even the rarer calls.
  const EventView calls = record_event("syscalls", "--buffer-size 128M -- " + command);
  INFO(calls.samples("recorded"), " recorded, ", calls.samples("lost"), " lost");
  CHECK(calls.stacks.share_complete() == 1);

  std::istringstream lines(must("grep -E '^ *[0-9]+ ' counts", directory.path()));
  double count = 0;
  int compared = 0;
  for (std::string name; lines >> count >> name;) {
    CAPTURE(name);
    if (name == "total") check_near(calls.occurred, count);
    // How often a pipe is read or a child awaited depends on timing.
    if (count < 100 || name == "read") continue;
    check_near(name == "total" ? calls.stacks.count() : calls.stacks.through(name + "_[k]").count(), count);
    ++compared;
  }
  CHECK(compared >= 5);
}

TEST_CASE("each kind of event is counted under the complete stack that caused it") {
  struct Case {
    std::string event, work;
    std::vector<std::string> frames;
  };
  for (const Case& each : std::vector<Case>{{"page-faults", "faults", {"touch"}},
                                            {"minor-faults", "faults", {"touch"}},
                                            {"syscalls", "syscalls", {"ask", "syscall"}},
                                            {"raw_syscalls:sys_exit", "syscalls", {"ask", "syscall"}},
                                            {probe(), "calls", {"call", "probed"}}}) {
    const Stacks stacks = record_event(each.event, fmt::format("-- events {} 160", each.work)).stacks;
    INFO(each.event, stacks.text());
    const Stacks caused = stacks.where([&](const FoldedStack& stack) { return stack.has_exactly(each.frames); });
    check_near(caused.through("many").count(), 120);
    check_near(caused.through("few").count(), 40);
    CHECK(caused.share_with({"__libc_start_call_main", "main"}) == 1);
  }
}

TEST_CASE("a switch shows the kernel's frames, and none of the tracepoint's own") {
  const TempDir directory;
  capture(directory, "-e context-switches,sched:sched_switch -- events switches 100");
  const EventView counted(directory, "context-switches");
  const EventView traced(directory, "sched:sched_switch");
  INFO(traced.stacks.text());
  CHECK(counted.occurred == traced.occurred);
  for (const EventView* view : {&counted, &traced}) {
    const Stacks naps = view->stacks.through("do_nanosleep_[k]");
    CHECK(naps.count() >= 90);
    CHECK(naps.share_with({"nap", "usleep"}) == 1);
  }
  CHECK(traced.stacks.share([](const FoldedStack& stack) { return stack.frames.back() == "__schedule_[k]"; }) == 1);
}

TEST_CASE("major faults are those that read the disk, as getrusage counts them") {
  const TempDir directory;
  // The build folder is on a disk, and /tmp may not be.
  const std::string counted =
      must(fmt::format("cd {} && skewless record -o {} -e major-faults -- events faults 1000 reads 20", workload("."),
                       directory / "profile.skl"));
  const Stacks faults = EventView(directory, "major-faults").stacks;
  CHECK(std::stoull(counted) >= 10);
  CHECK(faults.through("read_evicted").count() == std::stoull(counted));
  CHECK(faults.through("touch").count() == 0);
}

TEST_CASE("-c takes every nth occurrence, and each sample stands for n") {
  std::string event = "page-faults";
  SUBCASE("of an event that the program counts") {}
  SUBCASE("of one that the kernel counts, as it does a hardware counter") { event = "software/config=2/"; }
  const EventView faults = record_event(event, "-c 100 -- taskset -c 0 events faults 20000");
  check_near(faults.samples("periods"), 201, 0.02);
  check_near(faults.stacks.through("many").count(), 15000, 0.02);
  CHECK(faults.stacks.through("many").share_with({"main", "many", "touch"}) == 1);
}

TEST_CASE("a C++ function is probed by its plain name, with or without its parameters") {
  const auto calls = [](const std::string& name) {
    return record_event(workload("overloads") + ":" + name, "-- overloads").occurred;
  };
  CHECK(calls("shop::sell") == 37);
  CHECK(calls("shop::sell(char const*, long)") == 7);
  CHECK(calls("_ZN4shop4sellEi") == 30);
}

TEST_CASE("events within ticks and within one another keep their own stacks and accounts") {
  const TempDir directory;
  capture(directory, fmt::format("-F 9973 -e cpu-clock,page-faults,syscalls,timer:hrtimer_expire_entry -e {} -- events "
                                 "faults 30000 crowd 5000",
                                 probe()));
  const auto check_only = [&](const std::string& event, const std::vector<std::string>& frames, double expected) {
    const EventView view(directory, event);
    INFO(event, view.stacks.text());
    CHECK(view.stacks.share_complete() == 1);
    const Stacks caused = view.stacks.where([&](const FoldedStack& stack) { return stack.has_exactly(frames); });
    // On a kernel that preempts them, twelve threads can want more states than a CPU has.
    if (view.samples("lost") == 0) check_near(caused.count(), expected, 0.02);
    CHECK(view.samples("lost") < view.samples("recorded") / 20);
  };
  check_only("page-faults", {"touch"}, 30000);
  check_only("syscalls", {"member", "ask", "syscall"}, 60000);
  check_only(probe(), {"member", "call", "probed"}, 60000);
  CHECK(EventView(directory, probe()).occurred == 60000);
  for (const std::string event : {"cpu-clock", "timer:hrtimer_expire_entry"}) {
    const Stacks stacks = EventView(directory, event).stacks;
    INFO(event, stacks.text());
    CHECK(stacks.share_complete() > 0.99);
    CHECK(stacks.through("call").share_with({"member", "call"}) == 1);
  }
  // The timer fired while a probe's program ran.
  const Stacks timers = EventView(directory, "timer:hrtimer_expire_entry").stacks;
  INFO(timers.text());
  CHECK(timers.through("uprobe_dispatcher_[k]").count() + timers.through("uprobe_multi_link_handler_[k]").count() > 0);
}

TEST_CASE("script frames are read at every kind of event") {
  need("python3");
  const TempDir directory;
  // A copy, so that no other process meets the probe.
  must("cp -L /usr/bin/python3 .", directory.path());
  capture(directory,
          "-e page-faults,syscalls,syscalls:sys_enter_getppid -e ./python3:PyLong_FromLong -- env PYTHONHOME=/usr "
          "./python3 " +
              source_path("tests/workloads/scripts/events.py"));
  const auto check_under = [&](const std::string& event, const std::string& function) {
    const Stacks stacks(
        must("skewless export profile.skl --format folded --frames script --event " + event, directory.path()));
    INFO(event, stacks.text());
    CHECK(stacks.where([&](const FoldedStack& stack) {
                  return stack.has_exactly({"serve", function});
                })
              .count() >= 200);
  };
  check_under("page-faults", "touch");
  for (const char* event : {"syscalls", "syscalls:sys_enter_getppid", "./python3:PyLong_FromLong"})
    check_under(event, "ask");
}

TEST_CASE("a storm is thinned and weighted, and hides no rare event") {
  const EventView calls = record_event("syscalls", "--max-overhead 2 -- events syscalls 2000000 switches 20");
  INFO(calls.stacks.text());
  CHECK(calls.samples("recorded") < 200'000);
  CHECK(calls.samples("lost") == 0);
  check_near(calls.occurred, 2'000'000, 0.001);
  check_near(calls.stacks.through("getppid_[k]").count(), 1'000'000);
  check_near(calls.stacks.through("many").count(), 1'500'000);
  CHECK(calls.stacks.through("clock_nanosleep_[k]").count() == 20);
}

TEST_CASE("a counter that overflows too often gets a longer period") {
  std::string command = "events faults 600000";
  SUBCASE("at a steady rate") {}
  SUBCASE("in bursts") { command = "sh -c 'events faults 300000; sleep 0.5; events faults 300000'"; }
  const EventView faults = record_event("software/config=2/", "-c 1 --max-overhead 1 -- " + command);
  CHECK(faults.samples("recorded") < 60'000);
  check_near(faults.stacks.count(), 600'000, 0.04);
}

TEST_CASE("a probe whose traps alone exceed the limit is reported") {
  const Outcome outcome = run(
      fmt::format("skewless record -o p.skl --max-overhead 1 -e {} -- events calls 200000", probe()), TempDir().path());
  CHECK_MESSAGE(outcome.err.find("Each hit traps") != std::string::npos, outcome.err);
}

TEST_CASE("while the collector is stopped, events are still counted, and each sample is recorded or lost") {
  const TempDir directory;
  BackgroundRecord recorder(directory,
                            "--buffer-size 16K -e page-faults -- sh -c 'until [ -e go ]; do sleep 0.02; done; events "
                            "faults 100000; touch done'");
  recorder.signal(SIGSTOP);
  spit(directory / "go", "");
  wait_for_file(directory / "done");
  recorder.signal(SIGCONT);
  recorder.wait();
  const EventView faults(directory, "page-faults");
  CHECK(faults.occurred >= 100'000);
  CHECK(faults.samples("taken") < 10'000);
}

TEST_CASE("only the targets' events on the chosen CPUs are counted") {
  const Background bystander("while events calls 100 switches 10; do :; done");
  CHECK(
      record_event(probe(), "--cpu 0 -- sh -c 'taskset -c 0 events calls 50 switches 50; taskset -c 1 events calls 70'")
          .occurred == 50);
}

TEST_CASE("a paused capture counts events only between its signals, in each numbered profile") {
  const TempDir directory;
  const Background target("mkfifo asked done; while read count <asked; do events calls $count; echo >done; done",
                          directory.path());
  wait_for_file(directory / "done");
  const auto cause = [&](int count) { must(fmt::format("echo {} >asked; cat done", count), directory.path()); };
  BackgroundRecord recorder(directory, fmt::format("--paused -e {} -p {}", probe(), target.pid()));
  for (const int round : {1, 2}) {
    cause(7);
    const std::size_t said = recorder.err().size();
    recorder.signal(SIGUSR1);
    wait_until([&] { return recorder.err().find("skewless: sampling", said) != std::string::npos; });
    cause(100 * round);
    recorder.signal(SIGUSR2);
    const std::string file = fmt::format("profile.{}.skl", round);
    wait_for_file(directory / file);
    const EventView calls(directory, probe(), file);
    CHECK(calls.occurred == 100 * round);
    CHECK(calls.stacks.count() == 100 * round);
  }
}

TEST_CASE("CPU time is sampled beside an event only if it is named") {
  const TempDir directory;
  capture(directory, "-e page-faults -- shares 0.1");
  CHECK(run("skewless report profile.skl --event cpu-clock", directory.path()).status == 2);
  capture(directory, "-e page-faults -e cpu-clock --off-cpu -- shares 0.2");
  CHECK(EventView(directory, "cpu-clock").stacks.through("sixty").count() > 60);
  CHECK(open_recording(directory / "profile.skl").report["event"] == "page-faults");
}

TEST_CASE("an event that cannot be sampled is refused with the cause, before the command runs") {
  const std::string file = workload("events");
  for (const auto& [options, message] : std::map<std::string, std::string>{
           {"-e page-fault", "Did you mean 'page-faults'?"},
           {"-e sched:sched_swich", "Did you mean 'sched:sched_switch'?"},
           {"-e libc:malloc", "a function needs a path"},
           {"-e " + file + ":probd", "Did you mean 'probed'?"},
           {"-e /etc/passwd:main", "not an ELF file"},
           {"-e ./absent:main", "cannot open ./absent"},
           {"-e page-faults:u", "has a modifier"},
           {"-e alloc", "Use --heap"},
           {"-e page-faults,", "not a list of events"},
           {"-e software/config=0/", "is a clock"},
           {"-e softwar/config=2/", "Did you mean 'software'?"},
           {"-e software/config=999/", "does not count it"},
           {"-e cycles -c 10", "Give 1000 or more"},
           {"-e lock:contention_begin", "takes a lock itself"},
           {"-c 10", "an event other than cpu-clock"},
           {"-e syscalls -F 99", "-e cpu-clock"},
           {"-e syscalls --engine perf", "-e needs BPF"},
           {"--heap --engine perf", "--heap needs BPF"},
           {"--heap-interval 1M", "--heap"},
           {"-e $(skewless events sched: | head -17 | paste -sd,)", "at most 16"},
       }) {
    const TempDir directory;
    const Outcome outcome = run(fmt::format("skewless record {} -- touch ran", options), directory.path());
    const std::string shown = options + ": " + outcome.err;
    INFO(shown);
    CHECK((outcome.status == 2 || outcome.status == 125));
    CHECK(outcome.err.find(message) != std::string::npos);
    CHECK(std::filesystem::is_empty(directory.path()));
  }
}

TEST_CASE("skewless events lists what can be recorded, and agrees with perf on hardware counters") {
  need("linux-perf");
  const TempDir directory;
  capture(
      directory,
      R"(-e $(skewless events | awk 'NR > 2 && !NF { exit } NR > 2 && $1 !~ /:/ { print $1 }' | paste -sd,) -- true)");
  CHECK(open_recording(directory / "profile.skl").report["events"].Size() >= 7);
  CHECK(must("skewless events sched:") == must("unshare -m sh -c 'mount -t tracefs none /sys/kernel/tracing; grep "
                                               "^sched: /sys/kernel/tracing/available_events' | LC_ALL=C sort"));

  const bool has_counters = must("perf stat -e cycles true 2>&1").find("not supported") == std::string::npos;
  const Outcome cycles = run("skewless record -e cycles -- true", directory.path());
  CHECK((cycles.status == 0) == has_counters);
  CHECK((cycles.err.find("has no hardware counters") == std::string::npos) == has_counters);
}

}  // namespace
}  // namespace skewless::test::events_test
