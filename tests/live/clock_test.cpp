// --clock tick and --max-overhead.
#include <doctest/doctest.h>

#include <cmath>

#include "capture/kernel/scheduler_tick.h"
#include "support/recorder.h"
#include "support/records.h"
#include "support/stolen_time.h"

namespace skewless::test::clock_test {
namespace {

// What the profile's samples stand for.
double seconds_of(const Recorded& profile, const Stacks& stacks) {
  return static_cast<double>(stacks.count()) / profile.report["capture"]["frequency"].GetDouble();
}

bool warns_of_run_time(const Recorded& profile) {
  return profile.outcome.err.find("--clock timer") != std::string::npos;
}

Recorded record_complete(const std::string& arguments, const std::string& prefix = "") {
  Recorded profile = record(TempDir(), arguments, prefix);
  CHECK_MESSAGE(profile.stacks.share_complete() > 0.98, profile.stacks.text());
  return profile;
}

TEST_CASE("within the tick, functions that take 50, 30 and 20% are found within sampling noise" *
          doctest::test_suite("alone")) {
  const Recorded profile = undisturbed(0.03, [] { return record_complete("--clock tick -- tick_work shares 2"); });
  const auto samples = static_cast<double>(profile.stacks.count());
  for (const auto& [function, expected] : {std::pair("fifty", 0.5), {"thirty", 0.3}, {"twenty", 0.2}})
    CHECK(std::abs(profile.stacks.share_with({"main", function}) - expected) <
          4 * std::sqrt(expected * (1 - expected) / samples));
  CHECK(profile.report["capture"]["frequency"].GetUint() == kernel::tick_frequency());
  CHECK(std::abs(seconds_of(profile, profile.stacks) / 2 - 1) < 0.1);
  CHECK_MESSAGE(!warns_of_run_time(profile), profile.outcome.err);
}

TEST_CASE("a program that works only between ticks gets a warning with its name, also when it is attached to" *
          doctest::test_suite("alone")) {
  const Recorded launched = record("--clock tick -- tick_work hidden 1.5");
  INFO(launched.outcome.err);
  CHECK(warns_of_run_time(launched));
  CHECK(launched.outcome.err.find("tick_work") != std::string::npos);

  const Background target("exec tick_work hidden 100");
  let_run(target.pid(), 0.05);
  CHECK(warns_of_run_time(record(fmt::format("--clock tick -d 1.5 -p {}", target.pid()))));
}

TEST_CASE("the tick gives way to a timer for work that keeps step with it, and says so" *
          doctest::test_suite("alone")) {
  const TempDir directory;
  const Recorded profile = record(directory, "--clock tick -- rhythm 2.5");
  INFO(profile.outcome.err);
  CHECK(holds(profile.outcome.err, "'rhythm' keeps step with the scheduler's tick"));
  CHECK(holds(profile.outcome.err, "A timer has taken over"));
  // The tick finds only one of the two.
  CHECK(profile.stacks.through("early").count() > 10);
  CHECK(profile.stacks.through("late").count() > 10);
  CHECK(profile.samples("recorded") == profile.samples("taken"));
}

TEST_CASE("the tick gives way also where only a script's functions keep step with it" * doctest::test_suite("alone")) {
  need("python3");
  const TempDir directory;
  spit(directory / "beat.py", R"(from time import monotonic
def early():
    while monotonic() % 0.001 < 0.0005: pass
def late():
    while monotonic() % 0.001 >= 0.0005: pass
end = monotonic() + 5  # a tick that wavers around a boundary is less unfair, and takes longer to catch
while monotonic() < end: early(), late()
)");
  CHECK(holds(record(directory, "--clock tick -- /usr/bin/python3 beat.py").outcome.err, "A timer has taken over"));
}

TEST_CASE("a lower -F takes some of the ticks, and a higher one is refused" * doctest::test_suite("alone")) {
  const Recorded profile = undisturbed(0.03, [] { return record_complete("--clock tick -F 47 -- chain 1"); });
  CHECK(std::abs(static_cast<double>(profile.samples("recorded")) - 47) < 10);
  const Outcome refused =
      run(fmt::format("skewless record --clock tick -F {} -- true", kernel::tick_frequency() + 1), TempDir().path());
  CHECK(refused.status == 2);
  CHECK(refused.err.find("Lower -F, or use --clock timer") != std::string::npos);
}

TEST_CASE("a sample within the tick has the interrupted kernel's frames, and not the tick's own") {
  const Stacks stacks = record_complete("--clock tick -d 0.8 -- dd if=/dev/zero of=/dev/null bs=4M").stacks;
  INFO(stacks.text());
  CHECK(stacks.share([](const FoldedStack& stack) { return stack.has_in_order({"read", "vfs_read_[k]"}); }) > 0.8);
  CHECK(stacks.share([](const FoldedStack& stack) { return stack.has("hrtimer_interrupt_[k]"); }) == 0);
}

TEST_CASE("the tick serves a whole system, waits and intervals") {
  const TempDir directory;
  spit(directory / "script",
       "chain 60 & sleep 60 &\nskewless record --clock tick --all --off-cpu --every 0.3 -d 0.5 -o p.skl\n");
  must("unshare --pid --fork --mount-proc sh script", directory.path());
  for (const char* name : {"p.1.skl", "p.2.skl"}) {
    const Stacks stacks = open_recording(directory / name).stacks;
    CHECK(stacks.through("chain_end").share_with({"main", "link_100"}) == 1);
    CHECK(stacks.through("[blocked]").count() > 0);
  }
}

TEST_CASE("a CPU that has no tick while busy gets a timer" * doctest::test_suite("alone")) {
  const TempDir directory;
  spit(directory / "script", R"(cpus=/sys/devices/system/cpu
mkdir copy && cp $cpus/online $cpus/possible copy && cp copy/online copy/nohz_full
mount --bind copy $cpus && exec "$@")");
  const Recorded profile = record(directory, "--clock tick -- tick_work hidden 0.7", "unshare --mount sh script");
  CHECK(!records_in<recording::InterruptCost>(directory / "profile.skl").empty());
  CHECK(profile.samples("recorded") == records_in<recording::Sample>(directory / "profile.skl").size());
  const Recorded steady = record(directory, "--clock tick -- chain 0.5", "rm -r copy; unshare --mount sh script");
  // Twice as much, if the tick sampled it too.
  CHECK(std::abs(seconds_of(steady, steady.stacks) / 0.5 - 1) < 0.3);
}

TEST_CASE("under a budget, fewer samples stand for the same CPU time" * doctest::test_suite("alone")) {
  for (const char* options : {"-F 20000 --max-overhead 5", "-F 20000 --max-overhead 5 --per-task", "-F 100000"}) {
    INFO(std::string(options));
    const Recorded profile =
        undisturbed(0.02, [&] { return record_complete(fmt::format("{} -- heavy_stack 2 0.7", options)); });
    CHECK(std::abs(seconds_of(profile, profile.stacks) / std::stod(profile.outcome.out) - 1) < 0.05);
  }
  const TempDir directory;
  const Recorded profile = record(directory, "-F 20000 --max-overhead 0.5 -- heavy_stack 2 0.3");
  CHECK(profile.samples("recorded") < profile.stacks.count() / 2);
  CHECK(records_in<recording::RateChange>(directory / "profile.skl").at(0).divisor > 2);
}

TEST_CASE("the rate falls while stacks are slow to walk, and rises again") {
  const TempDir directory;
  record(directory, "--clock tick --max-overhead 0.7 -- taskset -c 0 heavy_stack 1000 0.7 1.3");
  auto changes = records_in<recording::RateChange>(directory / "profile.skl");
  std::erase_if(changes, [](const recording::RateChange& change) { return change.cpu != 0; });
  REQUIRE(!changes.empty());
  CHECK(changes.back().divisor < std::ranges::max(changes, {}, &recording::RateChange::divisor).divisor);
}

TEST_CASE("the interrupt is measured again as a capture goes on") {
  const TempDir directory;
  const Recorded profile = record(directory, "-- chain 1");
  const auto costs = records_in<recording::InterruptCost>(directory / "profile.skl");
  CHECK(costs.size() >= 3);
  std::uint64_t covered = 0;
  for (const recording::InterruptCost& cost : costs) covered += cost.samples;
  CHECK(covered == profile.samples("taken"));
}

TEST_CASE("callers that take turns under one stack pointer keep their own shares") {
  for (const char* way : {"twins", "longjmp", "exceptions", "fibers", "signals", "deep"}) {
    INFO(std::string(way));
    const Stacks stacks =
        record_complete(fmt::format("-F 3989 -- changing_callers {} 0.3", way)).stacks.through("leaf");
    // The exception's own work is the same under both.
    const Stacks working = stacks.where([](const FoldedStack& stack) { return stack.frames.back() == "leaf"; });
    CHECK(std::abs(working.share_with({"first", "middle"}) - 0.75) < 0.08);
    CHECK(std::abs(working.share_with({"second", "middle"}) - 0.25) < 0.08);
  }
}

}  // namespace
}  // namespace skewless::test::clock_test
