// What a recording says of itself, on recordings whose contents are known.
#include <doctest/doctest.h>

#include <cstring>
#include <random>

#include "core/recording/encoding.h"
#include "core/recording/writer.h"
#include "support/reading.h"

namespace skewless::test::account_test {
namespace {

using namespace recording;
using doctest::Approx;
constexpr auto at = ScriptedRecording::at;

Capture on_the_tick() {
  Capture capture = ScriptedRecording::usual_capture();
  capture.clock = Clock::tick;
  capture.interrupt_cost = 9000;
  return capture;
}

TEST_CASE_FIXTURE(Reading, "weighted samples keep times, shares, overhead and gaps true while the rate is lowered") {
  script.samples(100, {.stack = script.stack({"fast"}), .follows_previous = true, .walk_cost = 48000});
  Sample heavy{.stack = script.stack({"slow"}), .follows_previous = true, .periods = 4, .walk_cost = 48000};
  script.samples(50, heavy);
  heavy.time = at(308);
  heavy.end = SKL_END_DEPTH_LIMIT;
  script.samples(50, heavy);
  script.add(RateChange{at(100), 0, 4});
  script.add(RateChange{at(300), 0, 4});
  script.add(InterruptCost{at(100), 100'000, 150});
  script.add(InterruptCost{at(500), 308'000, 50});
  save();

  const Json json = report();
  CHECK(json["samples"]["recorded"].GetUint64() == 200);
  CHECK(counts_by(json["functions"], "name", "self") == Counts{{"fast", 100}, {"slow", 400}});
  CHECK(json["processes"][0]["cpu_seconds"].GetDouble() == Approx(0.5));
  // 200 samples of 152 + 48 µs are 40 ms of the 500.
  CHECK(json["overhead"]["interrupt"]["per_sample_us"].GetDouble() == Approx(152));
  CHECK(json["overhead"]["estimated_percent"].GetDouble() == Approx(100 * 40.0 / 460));
  CHECK(json["overhead"]["threads"][0]["estimated_percent"].GetDouble() == Approx(100 * 40.0 / 460));
  REQUIRE(json["gaps"].Size() == 1);
  CHECK(json["gaps"][0]["end"].GetDouble() == Approx(0.308));
  REQUIRE(json["rates"].Size() == 1);
  CHECK(json["rates"][0]["frequency"].GetDouble() == Approx(250));
  const std::string account = skewless("report p.skl").out;
  CHECK(holds(account, "between 250 Hz and 1000 Hz"));
  CHECK(holds(account, "60.0% complete"));

  const Json gecko = parse_json(must("skewless export p.skl -o - --format gecko", directory.path()));
  double cpu_ns = 0;
  for (const auto& row : gecko["threads"][0]["samples"]["data"].GetArray()) cpu_ns += row[3].GetDouble();
  CHECK(cpu_ns == Approx(0.5e9));
}

TEST_CASE_FIXTURE(Reading, "the share of complete waits is one of time") {
  const StackId stack = script.stack({"main"});
  script.samples(860, {.stack = stack, .state = ThreadState::blocked});
  script.samples(1, {.stack = stack, .end = SKL_END_SNAPSHOT_LIMIT, .state = ThreadState::blocked, .periods = 140});
  save();
  CHECK(
      holds(skewless("report p.skl").out, "86.0% of that time has a complete stack (truncated: 14.0% snapshot_limit)"));
  CHECK(report()["waits"]["complete_periods"].GetUint64() == 860);
}

TEST_CASE_FIXTURE(Reading, "losses and pauses are clipped to a flight recorder's window") {
  script.samples(10, {.time = at(500), .stack = script.stack({"main"})});
  script.add(Loss{LossKind::ring_full, at(-1500), at(500), 2000});
  script.add(Pause{at(-10), at(10)});
  script.add(SegmentEnd{at(510), 2010});
  save();
  const Json json = report();
  CHECK(json["samples"]["lost"].GetUint64() == 500);
  CHECK(json["samples"]["taken"].GetUint64() == 510);
  CHECK(json["losses"][0]["start"].GetDouble() == 0);
  CHECK(json["pauses"][0]["start"].GetDouble() == 0);
  CHECK(json["warnings"].Empty());
}

TEST_CASE_FIXTURE(Reading, "a window's samples are checked against the kernel's count for each segment") {
  for (int segment = 0; segment < 3; ++segment) {
    if (segment > 0) script.begin_segment();
    script.samples(100, {.time = at(100 * segment - 50), .stack = script.stack({"main"})});
    script.add(SegmentEnd{at(100 * segment + 50), 100});
  }
  save();
  CHECK(report()["samples"]["taken"].GetUint64() == 250);
  CHECK(report()["warnings"].Empty());

  // A reader skips a chunk of a kind that it does not know, so no checksum guards that field.
  const std::string whole = slurp(directory / "p.skl");
  int damaged = 0;
  ChunkHeader header{};
  for (std::size_t start = file_header().size(); start < whole.size(); start += sizeof header + header.size) {
    std::memcpy(&header, &whole[start], sizeof header);
    if (header.kind != ChunkKind::samples) continue;
    std::string bytes = whole;
    bytes[start] = 99;
    spit(directory / "p.skl", bytes);
    const Outcome outcome = skewless("report p.skl --json");
    CHECK(holds(outcome.err, "DO NOT ADD UP"));
    CHECK(parse_json(outcome.out)["samples"]["taken"].GetUint64() >= 250);
    ++damaged;
  }
  CHECK(damaged == 3);
}

TEST_CASE_FIXTURE(Reading, "a segment that has lost its count, or two whose errors cancel, are warned of") {
  std::vector<std::uint64_t> counts;
  SUBCASE("lost") { counts = {0, 10}; }
  SUBCASE("cancel") { counts = {9, 11}; }
  for (const std::uint64_t taken : counts) {
    script.begin_segment();
    script.samples(10, {.stack = script.stack({"main"})});
    if (taken > 0) script.add(SegmentEnd{at(20), taken});
  }
  save();
  CHECK(holds(skewless("report p.skl").err, "DO NOT ADD UP"));
}

TEST_CASE("on the tick no interrupt is paid for, and only a thread that hides from it is warned of") {
  Reading reading(on_the_tick());
  ScriptedRecording& script = reading.script;
  const StackId stack = script.stack({"main"});
  std::mt19937 random(3);
  for (ThreadId id = 2; id < 1000; ++id) {
    const int milliseconds = id < 5 ? 20000 : 1 + static_cast<int>(id % 40);
    script.add(Thread{.id = id, .process = 1, .tid = static_cast<Pid>(1000 + id), .name = "worker"});
    // With 3% of stolen time.
    script.samples(std::poisson_distribution(milliseconds * 1.03)(random),
                   {.time = at(0), .thread = id, .stack = stack});
    script.add(RunTime{id, at(30000), milliseconds * kMillisecond});
  }
  // Across an exec, the samples are one Thread's and the run time another's.
  script.samples(500, {.stack = stack});
  script.add(Process{.id = 2, .pid = 100, .name = "next"});
  script.add(Thread{.id = 1000, .process = 2, .tid = 100, .name = "next"});
  script.add(RunTime{1000, at(30000), 500 * kMillisecond});

  bool hides = false;
  SUBCASE("none hides") {}
  SUBCASE("one does") {
    hides = true;
    script.add(Thread{.id = 1001, .process = 1, .tid = 77, .name = "shy"});
    for (const int time : {1000, 2000}) script.add(RunTime{1001, at(time), 40 * kMillisecond});
  }
  reading.save();
  const Outcome outcome = reading.skewless("report p.skl --json");
  const Json json = parse_json(outcome.out);
  CHECK(text(json["capture"]["clock"]) == "tick");
  CHECK(json["overhead"]["interrupt"]["per_sample_us"].GetDouble() == 0);
  CHECK(json["run_time_mismatches"].Size() == (hides ? 1 : 0));
  CHECK(holds(outcome.err, "thread shy (tid 77) ran for 80 ms") == hides);
  CHECK(holds(outcome.err, "--clock timer") == hides);
}

TEST_CASE("many short threads that hide from the tick are warned of together") {
  Reading reading(on_the_tick());
  for (ThreadId id = 2; id < 300; ++id) {
    reading.script.add(Thread{.id = id, .process = 1, .tid = static_cast<Pid>(1000 + id), .name = "short"});
    reading.script.add(RunTime{id, at(1000), kMillisecond / 2});
  }
  reading.save();
  CHECK(holds(reading.skewless("report p.skl").err, "all threads together ran for 149 ms"));
}

TEST_CASE_FIXTURE(Reading, "the account says how often an interpreter's frames were read, and why not") {
  script.add(ScriptWalks{at(1), "Python 3.11", "complete", 90});
  script.add(ScriptWalks{at(2), "Python 3.11", "complete", 7});
  script.add(ScriptWalks{at(2), "Python 3.11", "bad_frame", 3});
  save();
  CHECK(holds(skewless("report p.skl").out,
              "Python 3.11: 97.0% of 100 stacks have every script frame (not: 3 bad_frame)"));
  CHECK(report()["scripts"][0]["failed"]["bad_frame"].GetUint64() == 3);
}

}  // namespace
}  // namespace skewless::test::account_test
