// The windows of one capture read as that capture would, where a block or an interval lies in several.
#include <doctest/doctest.h>

#include "support/reading.h"

namespace skewless::test::series_test {
namespace {

using namespace recording;
constexpr auto at = ScriptedRecording::at;

struct Series {
  TempDir directory;
  std::vector<std::string> events;

  // Times are in milliseconds.
  void window(int from, int until, const std::function<void(ScriptedRecording&)>& fill) const {
    Capture capture = ScriptedRecording::usual_capture();
    capture.target = "pid 100";
    capture.start = at(from);
    capture.start_unix += from * kMillisecond;
    capture.events = events;
    capture.cpu_clock_place = events.empty() ? 0 : -1;
    capture.heap_interval = 1;
    capture.carries_heap = !events.empty();
    ScriptedRecording script(capture);
    fill(script);
    script.add(End{at(until)});
    script.save(directory / fmt::format("{}.skl", from), false);
  }

  // One block a second: each leaks but the first, which is freed at 25 s.
  void heap_window(int from, int until) {
    events = {"heap"};
    window(from, until, [&](ScriptedRecording& script) {
      for (int time = 500; time < until; time += 1000) {
        const StackId stack = script.stack({time == 500 ? "freed_later" : "leak"});
        const auto block = static_cast<std::uint64_t>(time) << 8;
        if (time >= from)
          script.samples(1, {.time = at(time), .stack = stack, .event = 1, .block = block, .bytes = 1000});
        else if (time != 500 || from < 25'000)
          script.add(HeapBlock{1, stack, SKL_END_COMPLETE, at(time), 1, block, 1000, 1000});
      }
      if (from < 25'000 && until > 25'000) script.add(HeapRelease{1, at(25'000), 500 << 8, 1000});
    });
  }

  std::string output(const std::string& arguments) const { return must("skewless " + arguments, directory.path()); }
  Json report(const std::string& options) const { return parse_json(output("report . --json " + options)); }
  std::string folded(const std::string& options) const {
    return output("export . --format folded " + options + " | sort");
  }
};

TEST_CASE_FIXTURE(Series, "a range of a series has the blocks that are live at the end of the series") {
  for (const int from : {0, 10'000, 20'000}) heap_window(from, from + 10'000);
  CHECK(folded("--to 5") == "app;leak 4000\n");
  CHECK(folded("--from 5 --to 15") == "app;leak 10000\n");
  CHECK(folded("--to 5 --heap allocated") == "app;freed_later 1000\napp;leak 4000\n");
  CHECK(report("--to 5 --heap peak")["heap_total"]["live_bytes"].GetInt() == 4000);
  CHECK(report("--to 5")["heap_total"]["peak_bytes"].GetInt() == 5000);
}

TEST_CASE_FIXTURE(Series, "a live block has one row, at the time of its allocation") {
  for (const int from : {0, 10'000, 20'000}) heap_window(from, from + 10'000);
  CHECK(output("export . --heap live --format jsonl | cut -d, -f1 | sort -u | wc -l") == "29\n");
  CHECK(output("export . --heap live --format jsonl | wc -l") == "29\n");
  CHECK(run("skewless export . --heap peak --format jsonl", directory.path()).status == 2);
}

TEST_CASE_FIXTURE(Series, "windows that overlap have all that is live, and each allocation once") {
  heap_window(0, 20'000);
  heap_window(12'000, 30'000);
  const Json all = report("");
  CHECK(all["heap_total"]["allocated_bytes"].GetInt() == 30'000);
  CHECK(all["heap_total"]["live_bytes"].GetInt() == 29'000);
  CHECK(all["heap_total"]["peak_bytes"].GetInt() == 29'000);
}

TEST_CASE_FIXTURE(Series, "an interval has its time in every window that it crosses, and counts once") {
  for (const int from : {0, 100, 200})
    window(from, from + 100, [&](ScriptedRecording& script) {
      script.samples(100, {.time = at(from), .stack = script.stack({"work"})});
      if (from == 0) script.add(Marker{1, MarkerPhase::begin, at(70), 0, "job"});
      if (from == 200) script.add(Marker{1, MarkerPhase::end, at(220), 150 * kMillisecond, "job"});
    });
  CHECK(folded("--marker job") == "app;work 150\n");
  CHECK(folded("--marker job --to 0.09") == "app;work 20\n");
  for (const char* options : {"", "--marker job --to 0.09"})
    CHECK(counts_by(report(options)["markers"], "name", "count") == Counts{{"job", 1}});
}

TEST_CASE_FIXTURE(Series, "so has one that begins where two windows overlap") {
  for (const int from : {0, 500})
    window(from, from + 1000, [&](ScriptedRecording& script) {
      script.samples(1000, {.time = at(from), .stack = script.stack({"work"})});
      if (from == 500) script.add(Marker{1, MarkerPhase::interval, at(700), 500 * kMillisecond, "job"});
    });
  CHECK(folded("--marker job") == "app;work 500\n");
}

}  // namespace
}  // namespace skewless::test::series_test
