// The orders of events that a live capture meets only by luck.
#include <doctest/doctest.h>

#include <filesystem>
#include <random>

#include "pipeline/replay.h"
#include "support/shell.h"

namespace skewless::test::order_test {
namespace {

using Names = std::vector<std::string>;
constexpr Pid kPid = kFirstPid, kTid = kFirstPid + 1;

TEST_CASE_FIXTURE(Replay, "a sample that is read after an exec belongs to the program that ran when it was taken") {
  kernel.exec(kPid, first_program);
  kernel.sample(kPid, kPid, {first_start});
  kernel.exec(kPid, second_program);
  kernel.sample(kPid, kPid, {second_start});
  const std::vector<SeenSample> seen = finish()->samples();
  REQUIRE(seen.size() == 2);
  CHECK((seen[0].process == "chain" && seen[0].modules == Names{"chain"}));
  CHECK((seen[1].process == "shares" && seen[1].modules == Names{"shares"}));
}

TEST_CASE_FIXTURE(Replay, "a snapshot that is read after its library was replaced is walked with that library") {
  kernel.exec(kPid, first_program);
  kernel.map(kPid, plugin_a);
  kernel.snapshot(kPid, kPid, plugin_a.address_of("work_in_a"), first_start);
  kernel.map(kPid, plugin_b);
  kernel.snapshot(kPid, kPid, plugin_b.address_of("work_in_b"), first_start);
  const std::vector<SeenSample> seen = finish()->samples();
  REQUIRE(seen.size() == 2);
  CHECK((seen[0].end == SKL_END_COMPLETE && seen[0].modules == Names{"plugin_a.so", "chain"}));
  CHECK((seen[1].end == SKL_END_COMPLETE && seen[1].modules == Names{"plugin_b.so", "chain"}));
}

TEST_CASE_FIXTURE(Replay, "a stack that the kernel walked with a replaced library's table is cut at that frame") {
  kernel.exec(kPid, first_program);
  kernel.map(kPid, plugin_a);
  kernel.snapshot(kPid, kPid, plugin_a.address_of("work_in_a"), first_start);
  run(kSecond);
  REQUIRE(kernel.has_table(kPid, plugin_a.base));
  // The two functions lie at one address, and have frames of different sizes.
  const Address in_body = plugin_a.address_of("work_in_a") + 16;
  kernel.sample(kPid, kPid, {in_body, first_start});
  kernel.map(kPid, plugin_b);
  kernel.sample(kPid, kPid, {in_body, first_start});
  const std::vector<SeenSample> seen = finish()->samples();
  REQUIRE(seen.size() == 3);
  CHECK((seen[1].end == SKL_END_COMPLETE && seen[1].modules == Names{"plugin_a.so", "chain"}));
  CHECK((seen[2].end == SKL_END_STALE_MAPPING && seen[2].modules == Names{"plugin_b.so"}));
}

TEST_CASE_FIXTURE(Replay, "a library that is unmapped and deleted is let go, but not before its last sample") {
  const TempDir directory;
  const Image copy(directory / "gone.so", plugin_a.base);
  std::filesystem::copy(plugin_a.path, copy.path);
  const Address work = copy.address_of("work_in_a");
  kernel.exec(kPid, first_program);
  kernel.sample(kPid, kPid, {first_start});
  run(2 * kSecond);
  const std::size_t before = open_descriptors();
  kernel.map(kPid, copy);
  run(20 * kSecond);
  REQUIRE(open_descriptors() == before + 1);

  // The sample waits for its table while the collector finds the library gone.
  kernel.hold_back_tables(true);
  kernel.snapshot(kPid, kPid, work, first_start);
  kernel.unmap(kPid, copy.base);
  std::filesystem::remove(copy.path);
  run(15 * kSecond);
  kernel.hold_back_tables(false);
  run(5 * kSecond);
  CHECK(cut()->samples().back().modules == Names{"gone.so", "chain"});
  CHECK(open_descriptors() == before);
}

TEST_CASE_FIXTURE(Replay, "a sample that waits for a table holds back its own thread's, and no other's") {
  kernel.exec(kPid, first_program);
  kernel.map(kPid, plugin_a);
  kernel.start_thread(kPid, kTid);
  kernel.hold_back_tables(true);
  const Nanos waiting = kernel.snapshot(kPid, kPid, plugin_a.address_of("work_in_a"), first_start);
  const Nanos behind = kernel.sample(kPid, kPid, {first_start});
  const Nanos other = kernel.sample(kPid, kTid, {first_start});
  run(5 * kSecond);
  kernel.hold_back_tables(false);
  const std::vector<SeenSample> seen = finish()->samples();
  REQUIRE(seen.size() == 3);
  CHECK((seen[0].time == other && seen[1].time == waiting && seen[2].time == behind));
  CHECK((seen[1].end == SKL_END_COMPLETE && seen[1].modules == Names{"plugin_a.so", "chain"}));
}

TEST_CASE_FIXTURE(Replay, "a process whose samples wait for a table is seen to be at work") {
  kernel.exec(kPid, first_program);
  kernel.map(kPid, plugin_a);
  kernel.hold_back_tables(true);
  const Nanos taken = kernel.snapshot(kPid, kPid, plugin_a.address_of("work_in_a"), first_start);
  run(kSecond);
  REQUIRE(progress().recorded == 0);
  CHECK(progress().last_sample >= taken);
  finish();
}

TEST_CASE_FIXTURE(Replay, "a sample whose table never comes is recorded, and labelled") {
  kernel.exec(kPid, first_program);
  kernel.map(kPid, plugin_a);
  kernel.hold_back_tables(true);
  kernel.snapshot(kPid, kPid, plugin_a.address_of("work_in_a"), first_start);
  const std::vector<SeenSample> seen = finish()->samples();
  REQUIRE(seen.size() == 1);
  CHECK((seen[0].end == SKL_END_TABLE_NOT_READY && seen[0].modules == Names{"plugin_a.so"}));
}

TEST_CASE_FIXTURE(Replay, "each interval accounts for its own samples, with a loss and a sample that waits across it") {
  kernel.exec(kPid, first_program);
  kernel.sample(kPid, kPid, {first_start});
  kernel.lose_samples(7);
  kernel.hold_back_tables(true);
  kernel.snapshot(kPid, kPid, first_start, 0);
  const auto first = cut();
  CHECK(first->samples().size() == 1);
  CHECK(first->lost(recording::LossKind::ring_full) == 7);
  CHECK(first->taken() == 8);

  kernel.hold_back_tables(false);
  const auto second = finish();
  CHECK(second->samples().size() == 1);
  CHECK(second->lost(recording::LossKind::ring_full) == 0);
  CHECK(second->taken() == 1);
}

TEST_CASE_FIXTURE(Replay, "a sample whose table comes a little after its interval's end stays in that interval") {
  kernel.exec(kPid, first_program);
  kernel.hold_back_tables_for(kSecond);
  const Nanos taken = kernel.snapshot(kPid, kPid, first_start, 0);
  run(500 * kMillisecond);
  const std::vector<SeenSample> seen = cut()->samples();
  REQUIRE(seen.size() == 1);
  CHECK((seen[0].time == taken && seen[0].end == SKL_END_COMPLETE));
  CHECK(finish()->samples().empty());
}

TEST_CASE_FIXTURE(Replay, "a pid that is used again before its samples are read is two processes") {
  kernel.exec(kPid, first_program);
  kernel.start_thread(kPid, kTid);
  kernel.snapshot(kPid, kTid, first_start, 0);
  kernel.exit(kPid);
  kernel.exec(kTid, second_program);
  kernel.exec(kPid, second_program);
  kernel.sample(kTid, kTid, {second_start});
  kernel.sample(kPid, kPid, {second_start});
  std::vector<SeenSample> seen = finish()->samples();
  std::ranges::sort(seen, {}, &SeenSample::time);
  REQUIRE(seen.size() == 3);
  CHECK((seen[0].pid == kPid && seen[0].tid == kTid && seen[0].modules == Names{"chain"}));
  CHECK((seen[1].pid == kTid && seen[1].process == "shares" && seen[1].modules == Names{"shares"}));
  CHECK((seen[2].pid == kPid && seen[2].process == "shares" && seen[2].modules == Names{"shares"}));
}

// Gives what was recorded, and what was done.
std::pair<std::vector<SeenSample>, std::vector<SeenSample>> play_at_random(unsigned seed) {
  Replay replay;
  ScriptedKernel& kernel = replay.kernel;
  std::mt19937 random(seed);
  std::map<Pid, std::pair<bool, bool>> running;  // whether it is the second program, and has the second library
  std::vector<SeenSample> expected;
  for (int step = 0; step < 200; ++step) {
    const Pid pid = kPid + static_cast<Pid>(random() % 3);
    const auto choice = random() % 16;
    if (!running.contains(pid) || choice == 0) {
      running[pid] = {random() % 2 == 0, false};
      kernel.exec(pid, running[pid].first ? replay.second_program : replay.first_program);
      kernel.map(pid, replay.plugin_a);
    }
    auto& [is_second, has_second] = running[pid];
    if (choice == 1) {
      kernel.exit(pid);
      running.erase(pid);
    } else if (choice == 2) {
      has_second = !has_second;
      kernel.map(pid, has_second ? replay.plugin_b : replay.plugin_a);
    } else if (choice == 3) {
      kernel.hold_back_tables(random() % 2 == 0);
    } else if (choice == 4) {
      replay.run(static_cast<Nanos>(random() % 900) * kMillisecond);
    } else {
      const Address work =
          has_second ? replay.plugin_b.address_of("work_in_b") : replay.plugin_a.address_of("work_in_a");
      const Nanos time = kernel.snapshot(pid, pid, work, is_second ? replay.second_start : replay.first_start);
      const std::string program = is_second ? "shares" : "chain";
      expected.push_back(
          {time, pid, pid, program, SKL_END_COMPLETE, {has_second ? "plugin_b.so" : "plugin_a.so", program}});
    }
  }
  kernel.hold_back_tables(false);
  std::vector<SeenSample> seen = replay.finish()->samples();
  std::ranges::sort(seen, {}, &SeenSample::time);
  return {seen, expected};
}

TEST_CASE("whenever the collector reads, and however late tables are, each sample is of its own program and library") {
  for (unsigned seed = 1; seed <= 40; ++seed) {
    INFO(seed);
    const auto [seen, expected] = play_at_random(seed);
    REQUIRE(expected.size() > 50);
    CHECK((seen == expected));
  }
}

}  // namespace
}  // namespace skewless::test::order_test
