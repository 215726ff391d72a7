// Reading recordings of events and of the heap, whose contents the test dictates.
#include <doctest/doctest.h>

#include "support/profiler_cli.h"
#include "support/reading.h"

namespace skewless::test::event_reading_test {
namespace {

using namespace recording;
constexpr auto at = ScriptedRecording::at;

// Page faults, one in ten; then CPU time; then system calls.
struct Events : Reading {
  static Capture capture() {
    Capture capture = ScriptedRecording::usual_capture();
    capture.events = {"page-faults", "syscalls"};
    capture.event_periods = {10, 1};
    capture.cpu_clock_place = 1;
    return capture;
  }
  explicit Events(int touches = 30, std::uint64_t faults_taken = 0) : Reading(capture()) {
    script.samples(touches, {.stack = script.stack({"main", "touch"}), .event = 1});
    script.samples(2, {.stack = script.stack({"main", "storm"}), .periods = 4, .event = 1});
    script.samples(7, {.stack = script.stack({"main", "spin"})});
    script.samples(5, {.stack = script.stack({"main", "read"}), .end = SKL_END_DEPTH_LIMIT, .event = 2});
    script.add(Loss{LossKind::no_walk_state, at(1), at(2), 3, 2});
    script.add(EventCount{1, at(50), faults_taken != 0 ? faults_taken : static_cast<std::uint64_t>(touches) + 2, 384});
    script.add(EventCount{2, at(50), 8, 8});
    script.add(SegmentEnd{at(50), 7});
    save();
  }
};

TEST_CASE("reading commands take the first event or the one that is named, and count its occurrences") {
  const Events events;
  CHECK(events.folded() == "app;main;storm 80\napp;main;touch 300\n");
  CHECK(events.folded("--event cpu-clock") == "app;main;spin 7\n");
  CHECK(events.folded("--event syscalls") == "app;[incomplete: depth_limit];main;read 5\n");
  const std::string report = events.skewless("report p.skl").out;
  CHECK_MESSAGE(holds(report, "Functions by self page-faults"), report);
  CHECK_MESSAGE(holds(report, "page-faults: 384 occurred; 32 samples (one in 10), thinned from 38, 0 lost"), report);
  CHECK_MESSAGE(holds(report, "0 lost, 4 in no stack"), report);
  CHECK(holds(events.skewless("export p.skl --format svg").out, "300 page-faults, 78.9%: touch"));
  const Json speedscope = parse_json(events.skewless("export p.skl --format speedscope").out);
  CHECK(speedscope["profiles"][0]["weights"][0].GetDouble() == 300);

  const Outcome unknown = events.skewless("report p.skl --event cycles");
  CHECK(unknown.status == 2);
  CHECK_MESSAGE(holds(unknown.err, "only page-faults, cpu-clock, syscalls"), unknown.err);
  CHECK(holds(events.skewless("report p.skl --heap live").err, "Record it with --heap"));
}

TEST_CASE("each event has its own account, which is checked against the kernel's count") {
  const Json report = Events().report("--event syscalls");
  CHECK(counts_by(report["events"], "name", "taken") == Counts{{"page-faults", 32}, {"cpu-clock", 7}, {"syscalls", 8}});
  CHECK(counts_by(report["events"], "name", "lost") == Counts{{"syscalls", 3}});
  CHECK(counts_by(report["events"], "name", "complete") == Counts{{"page-faults", 32}, {"cpu-clock", 7}});
  CHECK(report["samples"]["recorded"].GetInt() == 5);
  CHECK(report["warnings"].Empty());
  CHECK(holds(text(Events(30, 33).report("--event cpu-clock")["warnings"][0]), "of page-faults, the kernel took 33"));
}

TEST_CASE("pprof and the Firefox Profiler get an event's samples, and diff compares them") {
  need("golang-go");
  const Events events;
  const std::string raw = must("skewless export p.skl -o p.pb.gz -o p.json && HOME=$PWD go tool pprof -raw p.pb.gz",
                               events.directory.path());
  CHECK_MESSAGE((holds(raw, "page-faults/count") && holds(raw, " 300: ") && holds(raw, "Period: 10\n")), raw);
  const Json functions = ProfilerCli(events.directory / "p.json").ask("thread functions --limit 0");
  CHECK(counts_by(functions["functions"], "name", "selfSamples") == Counts{{"touch", 30}, {"storm", 8}});

  const Events more(90);
  const Json diff = parse_json(events.skewless("diff --json p.skl " + more.directory / "p.skl").out);
  CHECK(text(diff["unit"]) == "page-faults");
  REQUIRE(diff["changes"].Size() == 1);
  CHECK(diff["changes"][0]["after"].GetDouble() == 900);
}

// With an interval of one byte, each block stands for itself.
struct Heap : Reading {
  static Capture capture(std::uint64_t interval) {
    Capture capture = ScriptedRecording::usual_capture();
    capture.events = {"heap"};
    capture.cpu_clock_place = -1;
    capture.heap_interval = interval;
    return capture;
  }
  explicit Heap(std::uint64_t interval = 1) : Reading(capture(interval)) {}

  void allocate(int time, std::uint64_t block, std::uint64_t bytes, const std::vector<std::string>& stack,
                std::uint32_t periods = 1) {
    script.samples(1, {.time = at(time),
                       .stack = script.stack(stack),
                       .periods = periods,
                       .event = 1,
                       .block = block,
                       .bytes = bytes});
  }
  void release(int time, std::uint64_t block, std::uint64_t bytes) {
    script.add(HeapRelease{1, at(time), block, bytes});
  }
  Counts bytes(const char* field, const std::string& options = "") const {
    return counts_by(report(options)["heap"], "function", field);
  }
};

TEST_CASE("a release is matched with its block, in parts and in any order, and --from and --to choose by allocation") {
  Heap heap;
  heap.release(20, 1, 5000);  // in a chunk before the samples
  heap.allocate(10, 1, 5000, {"main", "load"});
  heap.allocate(15, 2, 300, {"main", "cache"});
  heap.allocate(20, 3, 4000, {"main", "serve"});
  heap.allocate(30, 4, 200, {"main", "leak"});
  heap.allocate(70, 5, 100, {"main", "late"});
  heap.script.begin_segment();
  heap.release(60, 3, 1000);
  heap.release(80, 3, 2500);
  heap.release(80, 99, 1000);
  heap.save();
  CHECK(heap.bytes("peak_bytes") == Counts{{"load", 5000}, {"cache", 300}});
  CHECK(heap.bytes("live_bytes") == Counts{{"cache", 300}, {"serve", 500}, {"leak", 200}, {"late", 100}});
  CHECK(heap.report()["heap_total"]["peak_time"].GetDouble() == 0.015);
  CHECK(heap.bytes("allocated_bytes", "--from 0.018 --to 0.05") == Counts{{"serve", 4000}, {"leak", 200}});
  CHECK(heap.folded("--from 0.018 --to 0.05") == "app;main;leak 200\napp;main;serve 500\n");
  CHECK(heap.folded("--heap peak") == "app;main;cache 300\napp;main;load 5000\n");
  const Json stacks = heap.report("--by stack --heap live");
  CHECK(text(stacks["heap_stacks"][0]["stack"][0]) + " " + text(stacks["heap_stacks"][0]["stack"][1]) == "serve main");
}

TEST_CASE("a block counts for the first frame outside the allocator, and for the blocks that were not sampled") {
  Heap heap(1000);
  heap.allocate(1, 1, 1000,
                {"main", "grow", "std::allocator<int>::allocate(unsigned long)", "operator new(unsigned long)"});
  heap.allocate(2, 2, 1000, {"main", "thinned"}, 4);
  heap.script.samples(1, {.stack = heap.script.push(0, 1, 0x40), .event = 1, .block = 3, .bytes = 1'000'000});
  heap.script.add(
      Name{1, 0x40, SymbolStatus::named, {{"outer"}, {"push"}, {"alloc::raw_vec::finish_grow"}, {"map_err"}}});
  heap.save();
  // 1 / (1 - 1/e) is 1.58198.
  CHECK(heap.bytes("allocated_bytes") == Counts{{"grow", 1582}, {"thinned", 6328}, {"push", 1'000'000}});
  // 1.96 standard deviations of a coin that shows 1582 with a chance of 1 - 1/e, as estimated from one toss.
  CHECK(heap.bytes("allocated_bytes_error")["grow"] == 1881);
  CHECK(!heap.bytes("allocated_bytes_error").contains("push"));
}

TEST_CASE("diff compares the heap by any measure, and a program that leaks nothing passes its gate") {
  const auto server = [](Heap& heap, bool leaks) {
    for (std::uint64_t block = 1; block <= 100; ++block) {
      heap.allocate(static_cast<int>(block), block, 100'000, {"main", "serve"});
      if (!leaks || block % 2 == 0) heap.release(static_cast<int>(block) + 1, block, 100'000);
    }
    heap.save();
  };
  Heap sound(1000);
  Heap leaking(1000);
  server(sound, false);
  server(leaking, true);
  const std::string both = "diff p.skl " + leaking.directory / "p.skl";
  CHECK(sound.skewless(both + " --fail-above 10").status == 0);
  const Outcome live = sound.skewless(both + " --heap live --fail-above 10");
  CHECK(live.status == 1);
  CHECK_MESSAGE(holds(live.out, "+4.77 MiB"), live.out);
  CHECK(leaking.skewless("diff --heap live --fail-above 10 p.skl " + sound.directory / "p.skl").status == 0);
  CHECK(sound.skewless("diff p.skl " + Events().directory / "p.skl").status == 2);
}

}  // namespace
}  // namespace skewless::test::event_reading_test
