// What grows, what a watch in bursts may call live, and the managed heap, in recordings that the test dictates.
#include <doctest/doctest.h>

#include "abi/heap.h"
#include "support/pprof.h"
#include "support/reading.h"

namespace skewless::test::heap_growth_test {
namespace {

using namespace recording;
constexpr auto at = ScriptedRecording::at;
constexpr int kLength = 20'000;  // milliseconds, as all times here
constexpr int kNever = 0;

// Every block is sampled.
struct Service : Reading {
  static Capture capture() {
    Capture capture = ScriptedRecording::usual_capture();
    capture.events = {"heap"};
    capture.cpu_clock_place = -1;
    capture.heap_interval = 1;
    return capture;
  }
  explicit Service(const Capture& own = capture()) : Reading(own) {}

  void block(const std::string& function, int time, int freed, std::uint64_t bytes, std::uint64_t marks = 0) {
    script.samples(1, {.time = at(time),
                       .stack = script.stack({"main", function}),
                       .event = 1,
                       .block = ++blocks | marks,
                       .bytes = bytes});
    if (freed != kNever && freed < kLength) script.add(HeapRelease{1, at(freed), blocks | marks, bytes});
  }
  void end() {
    script.add(CollectorCost{at(kLength)});
    save();
  }
  Counts growth() const { return counts_by(report()["heap"], "function", "growth_bytes_per_second"); }

  std::uint64_t blocks = 0;
};

TEST_CASE("a leak stands above a larger cache that is full, though the program frees everything as it exits") {
  Service service;
  for (int time = 10; time < kLength - 500; time += 20) {
    service.block("leak", time, kLength - 400, 2000);
    service.block("cache", time, std::min(time + 6000, kLength - 400), 100'000);
    service.block("scratch", time, time + 15, 1'000'000);
    if (time > 9000) service.block("late_leak", time, kLength - 400, 1000);
    if (time > 14'000 && time < 14'900) service.block("one_step", time, kLength - 400, 100'000);
    // As a cache that evicts at random fills.
    service.block("levelling", time, kLength - 400, static_cast<std::uint64_t>(1e5 * std::exp(-time / 5000.0)));
  }
  for (int time = 500; time < kLength - 500; time += 1000) service.block("few_and_large", time, kLength - 400, 20'000);
  service.script.add(Process{.id = 1, .pid = 100, .name = "app", .end = at(kLength)});
  service.end();
  CHECK(service.report()["heap_total"]["live_bytes"].GetInt() == 0);
  const Counts growth = service.growth();
  REQUIRE(growth.size() == 3);
  CHECK(static_cast<double>(growth.at("leak")) == doctest::Approx(100'000).epsilon(0.01));
  CHECK(static_cast<double>(growth.at("late_leak")) == doctest::Approx(50'000).epsilon(0.01));
  CHECK(static_cast<double>(growth.at("few_and_large")) == doctest::Approx(20'000).epsilon(0.02));
  const std::string report = service.skewless("report p.skl --heap growth").out;
  CHECK_MESSAGE(report.find("5.72 MiB", report.find("grows steadily")) < report.find("late_leak"), report);
  CHECK(!holds(service.folded("--heap growth"), "cache"));
}

TEST_CASE("a window's peak is found, though a larger block was freed just before it began") {
  Capture window = Service::capture();
  window.start = at(1000);
  window.carries_heap = true;
  Service service(window);
  service.block("scratch", 500, 900, 1'000'000);
  service.block("older_leak", 600, kNever, 1000);
  service.block("leak", 2000, kNever, 2000);
  service.end();
  CHECK(service.report()["heap_total"]["peak_bytes"].GetInt() == 3000);
}

TEST_CASE("blocks that are freed at once do not grow, though they live ever longer") {
  Service service;
  for (int time = 100; time < kLength - 100; time += 100) service.block("churn", time, time + 1 + time / 2000, 1000);
  service.end();
  CHECK(service.growth().empty());
}

TEST_CASE("a buffer that grows by realloc has kept only its largest size, though it is freed at the exit") {
  Service service;
  for (int time = 100; time < kLength - 100; time += 100)
    service.block("append", time, time + 100, static_cast<std::uint64_t>(time));
  service.script.add(Process{.id = 1, .pid = 100, .name = "app", .end = at(kLength)});
  service.end();
  CHECK(service.folded("--heap growth") == "app;main;append 19800\n");
}

TEST_CASE("in a series, a last recording that was cut short does not deny what grows, and a whole one does") {
  Service first;
  for (int time = 10; time < kLength; time += 20) first.block("leak", time, kNever, 2000);
  first.end();
  const auto with_last = [&](int length) {
    Capture capture = Service::capture();
    capture.start += kLength * kMillisecond;
    capture.start_unix += kLength * kMillisecond;
    ScriptedRecording last(capture);
    last.samples(1, {.time = at(kLength + 1), .stack = last.stack({"main"}), .event = 1, .block = 5000, .bytes = 1});
    last.add(CollectorCost{at(kLength + length)});
    last.save(first.directory / "q.skl");
    return first.skewless("report p.skl q.skl --heap growth").out;
  };
  CHECK(holds(with_last(1500), "5.72 MiB"));
  const std::string ceased = with_last(kLength);
  CHECK_MESSAGE((!holds(ceased, "grows steadily") && holds(ceased, "grows in an earlier recording")), ceased);
}

TEST_CASE("workers that follow one another grow at the rate of one, merged by name or not") {
  Service service;
  for (const std::uint32_t worker : {2U, 3U, 4U}) {
    const int start = 6000 * static_cast<int>(worker - 2) + 1;
    const auto pid = static_cast<Pid>(100 + worker);
    service.script.add(
        Process{.id = worker, .pid = pid, .name = "worker", .start = at(start), .end = at(start + 6000)});
    service.script.add(Thread{.id = worker, .process = worker, .tid = pid, .name = "worker"});
    for (int time = start + 10; time < start + 6000; time += 20)
      service.script.samples(1, {.time = at(time),
                                 .thread = worker,
                                 .stack = service.script.stack({"leak"}),
                                 .event = 1,
                                 .block = ++service.blocks,
                                 .bytes = 2000});
  }
  service.end();
  for (const char* option : {"", "--merge"})
    CHECK(service.report(option)["heap_total"]["growth_bytes_per_second"].GetDouble() ==
          doctest::Approx(100'000).epsilon(0.02));
}

TEST_CASE("a pause in a busy period stands for the load beside it, and not for the quiet time before") {
  Service service;
  service.script.add(HeapWatch{1, Watched::managed, at(0), at(10'200)});
  for (int start = 11'000; start < kLength; start += 1000)
    service.script.add(HeapWatch{1, Watched::managed, at(start), at(start + 200)});
  for (int time = 10'005; time < kLength; time += 10)
    if (time % 1000 < 200) service.block("busy", time, kNever, 1000, SKL_HEAP_MANAGED);
  service.block("quiet", 5000, kNever, 1000, SKL_HEAP_MANAGED);
  service.end();
  CHECK(service.folded() == "app;main;busy 1000000\napp;main;quiet 1000\n");
}

TEST_CASE("a runtime's own count tells how much more it allocates between the bursts that hold it up") {
  Service service;
  for (std::uint64_t second = 0; second <= kLength / 1000; ++second) {
    const auto start = static_cast<int>(1000 * second);
    service.script.add(HeapWatch{1, Watched::managed, at(start), at(start + 10), 8 * kMillisecond, 0,
                                 1 + 800'000 * second, at(start)});
    if (start < kLength) service.block("churn", start + 5, kNever, 1000, SKL_HEAP_MANAGED);
  }
  service.end();
  CHECK(service.report()["managed_heap"][0]["allocated_bytes"].GetDouble() == doctest::Approx(16e6).epsilon(0.001));
}

TEST_CASE("under bursts a block is live only in the last, and a cache is told from a leak by its frees in later ones") {
  Service service;
  // Allocations are watched for a tenth of each second, and frees for a fifth.
  for (int start = 0; start < kLength; start += 1000) {
    service.script.add(HeapWatch{1, Watched::frees, at(start) + 1, at(start + 200)});
    service.script.add(HeapWatch{1, Watched::allocations, at(start) + 1, at(start + 100)});
    for (int time = start + 5; time < start + 100; time += 10) {
      service.block("leak", time, kNever, 1000, SKL_HEAP_PROBED);
      service.block("churn", time, time + 50, 100'000, SKL_HEAP_PROBED);
      service.block("cache", time, time % 50 == 5 ? time + 3000 : kNever, 10'000, SKL_HEAP_PROBED);
    }
    service.block("too_rare_to_tell", start + 50, start % 2000 == 0 ? kNever : start + 60, 1'000'000, SKL_HEAP_PROBED);
  }
  service.end();
  const Json report = service.report();
  CHECK(report["heap_total"]["live_bytes"].GetInt() == 0);
  CHECK(report["heap_total"]["watched_share"].GetDouble() == doctest::Approx(0.1));
  const rapidjson::Value& leak = row_with(report["heap"], "function", "leak");
  CHECK(leak["unfollowed_bytes"].GetInt() == 200'000);
  CHECK(leak["followed_seconds_least"].GetDouble() == doctest::Approx(0.105));
  CHECK(leak["followed_seconds_most"].GetDouble() == doctest::Approx(0.195));
  REQUIRE(service.growth().size() == 1);
  CHECK(leak["growth_bytes_per_second"].GetDouble() == doctest::Approx(100'000).epsilon(0.02));
  CHECK(holds(service.skewless("report p.skl").out, "105 ms to 195 ms"));
}

TEST_CASE("growth that bursts held up is raised to that of the memory, as far as the probes' time explains") {
  const auto growth_with = [](int spent, int bytes_a_second) {
    Service service;
    for (int start = 0; start < kLength; start += 1000) {
      service.script.add(HeapWatch{1, Watched::frees, at(start) + 1, at(start + 200)});
      service.script.add(HeapWatch{1, Watched::allocations, at(start) + 1, at(start + 100), spent * kMillisecond,
                                   kMiB + static_cast<std::uint64_t>(start / 1000 * bytes_a_second)});
      for (int time = start + 5; time < start + 100; time += 10)
        service.block("leak", time, kNever, 1000, SKL_HEAP_PROBED);
    }
    service.end();
    const auto rate = static_cast<double>(service.growth().at("leak"));
    CHECK(holds(service.skewless("report p.skl | tr -s ' \\n' ' '").out, "growth is raised") == (rate > 110'000));
    CHECK(holds(service.skewless("report p.skl").out, "resident memory grew by") == (bytes_a_second > 2 * rate));
    return rate;
  };
  CHECK(growth_with(90, 300'000) == doctest::Approx(300'000).epsilon(0.02));
  CHECK(growth_with(50, 300'000) == doctest::Approx(250'000).epsilon(0.02));
  CHECK(growth_with(0, 300'000) == doctest::Approx(100'000).epsilon(0.02));
  CHECK(growth_with(90, 0) == doctest::Approx(100'000).epsilon(0.02));
}

TEST_CASE("a managed heap has bytes by function and by class, none of them live, and native blocks stay apart") {
  Service service;
  const auto of_class = [](std::uint64_t number) { return SKL_HEAP_MANAGED | number << SKL_HEAP_CLASS_SHIFT; };
  service.script.add(HeapClass{1, "byte[]"});
  service.script.add(HeapClass{2, "Order"});
  for (int start = 0; start < kLength; start += 100)
    service.script.add(HeapWatch{1, Watched::managed, at(start), at(start + 50)});
  service.block("parse", 110, kNever, 3000, of_class(1));
  service.block("parse", 120, kNever, 1000, of_class(2));
  service.block("parse", 130, kNever, 500);
  service.end();
  const Json report = service.report();
  // Half of the time was watched.
  CHECK(counts_by(report["managed_heap"], "function", "allocated_bytes") == Counts{{"parse", 8000}});
  CHECK(counts_by(report["managed_heap_classes"], "class", "allocated_bytes") ==
        Counts{{"byte[]", 6000}, {"Order", 2000}});
  CHECK(counts_by(report["heap"], "function", "live_bytes") == Counts{{"parse", 500}});
  CHECK(service.folded() == "app;main;parse 8000\n");
  CHECK(service.folded("--heap allocated") == "app;main;parse 500\n");
  must("skewless export p.skl -o p.pb.gz", service.directory.path());
  CHECK(pprof_top(service.directory, "-unit=B", "alloc_space") == Counts{{"parse", 8000}});
}

}  // namespace
}  // namespace skewless::test::heap_growth_test
