// The flame graph page, the still picture and speedscope's file. This makes the files; the scripts in page/ check them
// in Chromium.
#include <doctest/doctest.h>

#include "support/json_rows.h"
#include "support/odd_names.h"
#include "support/page.h"
#include "support/scripted.h"

namespace skewless::test::page_test {
namespace {

using namespace recording;

// One thread is busy for 0.8 s. From 0.5 s to 0.7 s the workers make that two.
void save_app(const std::string& path) {
  ScriptedRecording script;
  script.add(Module{.id = 2, .path = "/nowhere/libc.so.6"});
  script.add(Thread{.id = 2, .process = 1, .tid = 101, .name = "worker"});
  script.add(Thread{.id = 3, .process = 1, .tid = 102, .name = "worker"});
  const auto in_malloc = [&](StackId caller) { return script.stack({"malloc"}, caller, 2); };
  const StackId compress = script.stack({"start", "compress"});
  script.samples(400, {.stack = in_malloc(script.stack({"main", "parse"}))});
  script.samples(100, {.stack = script.stack({"main", "parse", "parse"})});
  script.samples(200, {.stack = script.stack({"main", "draw"})});
  script.samples(100, {.stack = in_malloc(script.stack({"main", "draw"}))});
  script.samples(150, {.time = ScriptedRecording::at(500), .thread = 2, .stack = compress});
  script.samples(50, {.time = ScriptedRecording::at(650), .thread = 3, .stack = in_malloc(compress)});
  script.add(Loss{LossKind::ring_full, ScriptedRecording::at(1), ScriptedRecording::at(2), 17});
  script.save(path);
}

// Three hours of which the first and the last were recorded, from 2023-11-14 22:00 UTC on.
void save_hours(const TempDir& directory) {
  for (const int hour : {0, 2}) {
    Capture capture = ScriptedRecording::usual_capture();
    capture.frequency = 1;
    capture.start_unix = (1'699'999'200 + Nanos{3600} * hour) * kSecond;
    ScriptedRecording script(capture);
    script.samples(3600, {.stack = script.stack({"main", hour == 0 ? "evening" : "night"})});
    script.save(directory / fmt::format("hour{}.skl", hour));
  }
  must("TZ=UTC skewless export hour0.skl hour2.skl -o hours.html", directory.path());
}

void save_slivers(const std::string& path) {
  ScriptedRecording script;
  script.samples(30000, {.stack = script.stack({"main", "big"})});
  script.samples(79, {.stack = script.stack({"main", "small"})});
  script.samples(1, {.stack = script.stack({"main", "small", "tiny"})});
  for (int caller = 0; caller < 300; ++caller)
    script.samples(caller == 7 ? 8 : 1, {.stack = script.stack({"main", fmt::format("caller_{}", caller), "memcpy"})});
  script.save(path);
}

void save_deep(const std::string& path) {
  Capture capture = ScriptedRecording::usual_capture();
  capture.target = std::string(300, 'x');
  ScriptedRecording script(capture);
  std::vector<std::string> frames(3000, "descend");
  frames.push_back(fmt::format("store::Table<std::pair<int, {0}>>::find({0} const&) const", std::string(100, 'T')));
  script.samples(10, {.stack = script.stack(frames)});
  script.save(path);
}

void save_waits(const std::string& path) {
  Capture capture = ScriptedRecording::usual_capture();
  capture.off_cpu = true;
  ScriptedRecording script(capture);
  script.samples(100, {.stack = script.stack({"main", "work"})});
  script.samples(1, {.stack = script.stack({"main", "sleep"}), .state = ThreadState::blocked, .periods = 1300});
  script.save(path);
}

void save_scripts(const std::string& path) {
  ScriptedRecording script;
  script.add(Module{.id = 2, .kind = ModuleKind::script, .path = "[python]"});
  script.add(ScriptCode{2, 1, Language::python, {"handle", "/srv/app.py", 12}});
  script.samples(10, {.stack = script.push(0, 2, ScriptPosition{1, 15}.offset())});
  script.add(Module{.id = 3, .kind = ModuleKind::jit, .process = 1});
  script.add(JitCode{3, 0, 0x1000, 0x100, Language::javascript, {"render", "/srv/view.js", 34}});
  script.samples(10, {.stack = script.push(0, 3, 0x1010)});
  script.save(path);
}

void save_node(const std::string& path) {
  ScriptedRecording script;
  script.add(Module{.id = 2, .path = "/nowhere/node"});
  script.add(Module{.id = 3, .kind = ModuleKind::script, .path = "[node]"});
  const StackId loop = script.stack({"uv_run"}, 0, 2);
  script.samples(10, {.stack = loop});
  for (const std::uint32_t line : {1U, 2U}) {
    script.add(ScriptCode{3, line, Language::javascript, {"(anonymous)", "/srv/a.js", line}});
    script.samples(line == 1 ? 20 : 10, {.stack = script.push(loop, 3, ScriptPosition{line, line}.offset())});
  }
  script.save(path);
}

// No one of the small functions has the samples to show that it is slower.
void save_spread(const std::string& path, bool after) {
  ScriptedRecording script;
  script.samples(after ? 200 : 400, {.stack = script.stack({"main", "tuned"})});
  for (int part = 0; part < 200; ++part)
    script.samples(after ? 18 : 13, {.stack = script.stack({"main", "work", fmt::format("part_{}", part)})});
  script.save(path);
}

void save_side(const std::string& path, bool after) {
  ScriptedRecording script;
  script.samples(after ? 900 : 300, {.stack = script.stack({"main", "grew"})});
  script.samples(after ? 300 : 600, {.stack = script.stack({"main", "shrank"})});
  script.samples(after ? 0 : 450, {.stack = script.stack({"main", "gone"})});
  script.samples(after ? 350 : 0, {.stack = script.stack({"main", "fresh"})});
  script.samples(after ? 210 : 180, {.stack = script.stack({"main", "noisy"})});
  script.samples(after ? 600 : 200, {.stack = script.stack({"main", "busier", "copy"})});
  script.samples(after ? 210 : 200, {.stack = script.stack({"main", "steady", "copy"})});
  script.save(path);
}

// Gives the target and the names as they are to be shown, a line each.
std::string save_odd_names(const std::string& path) {
  Capture capture = ScriptedRecording::usual_capture();
  capture.target = "</title></h1><img src=x>";
  ScriptedRecording script(capture);
  std::string shown = capture.target + "\n";
  ThreadId thread = 1;
  for (const OddName& name : odd_names()) {
    script.add(Thread{.id = ++thread, .process = 1, .tid = 101, .name = name.raw});
    script.samples(3, {.thread = thread, .stack = script.stack({name.raw})});
    shown += name.shown + "\n";
  }
  script.save(path);
  return shown;
}

void save_heap(const std::string& path) {
  Capture capture = ScriptedRecording::usual_capture();
  capture.events = {"heap", "page-faults"};
  capture.event_periods = {1, 10};
  capture.cpu_clock_place = -1;
  capture.heap_interval = 1;
  ScriptedRecording script(capture);
  const auto allocate = [&](int time, const char* function, std::uint64_t block, std::uint64_t bytes) {
    script.samples(1, {.time = ScriptedRecording::at(time),
                       .stack = script.stack({"main", function}),
                       .event = 1,
                       .block = block,
                       .bytes = bytes});
  };
  allocate(50, "leak", 1, kMiB);
  allocate(100, "load", 2, 6 * kMiB);
  script.add(HeapRelease{1, ScriptedRecording::at(200), 2, 6 * kMiB});
  allocate(300, "leak", 3, kMiB);
  script.samples(3, {.stack = script.stack({"main", "touch"}), .event = 2});
  script.save(path);
}

void save_requests(const std::string& path) {
  Capture capture = ScriptedRecording::usual_capture();
  capture.off_cpu = true;
  ScriptedRecording script(capture);
  const auto serve = [&](int start, int length, const char* function) {
    script.samples(length, {.time = ScriptedRecording::at(start), .stack = script.stack({"main", function})});
    script.add(Marker{1, MarkerPhase::interval, ScriptedRecording::at(start), length * kMillisecond, "request"});
  };
  for (int i = 0; i < 20; ++i) serve(3 * i, 2, "usual");
  serve(100, 45, "rare");
  script.samples(15, {.time = ScriptedRecording::at(200), .stack = script.stack({"main", "between"})});
  script.save(path);
}

TEST_CASE("the flame graph page works in Chromium") {
  const TempDir directory;
  save_app(directory / "app.skl");
  save_slivers(directory / "slivers.skl");
  save_deep(directory / "deep.skl");
  save_waits(directory / "waits.skl");
  save_scripts(directory / "scripts.skl");
  save_node(directory / "node.skl");
  save_requests(directory / "requests.skl");
  save_heap(directory / "heap.skl");
  ScriptedRecording().save(directory / "empty.skl");
  spit(directory / "odd.txt", save_odd_names(directory / "odd.skl"));
  must("for each in *.skl; do skewless export $each --command-lines -o ${each%skl}html -o ${each%skl}svg || exit; done",
       directory.path());
  save_hours(directory);
  must("skewless export app.skl --from 0.3 -o late.html", directory.path());
  must("skewless export heap.skl --event page-faults -o faults.html", directory.path());
  must("sed -E 's/.{200}(<.script>)$/\\1/' app.html >damaged.html", directory.path());
  save_side(directory / "before.skl", false);
  save_side(directory / "after.skl", true);
  must("skewless diff before.skl after.skl -o diff.html", directory.path());
  save_spread(directory / "before.skl", false);
  save_spread(directory / "after.skl", true);
  CHECK(must("skewless diff before.skl after.skl -o spread.html", directory.path()).find("Try --by total") !=
        std::string::npos);
  must("skewless diff app.skl waits.skl -o unlike.html 2>unlike.txt", directory.path());
  check_in_chromium(directory, "*.test.mjs");
}

TEST_CASE("speedscope's file has each thread's stacks in order of time, and a wait in one piece") {
  const TempDir directory;
  save_waits(directory / "waits.skl");
  must("skewless export waits.skl -o WAITS.Speedscope.JSON", directory.path());
  check_speedscope_schema(directory, "WAITS.Speedscope.JSON");
  const Json file = parse_json(slurp(directory / "WAITS.Speedscope.JSON"));
  const rapidjson::Value& thread = row_with(file["profiles"], "name", "app (100)");
  std::string stacks;
  for (rapidjson::SizeType index = 0; index < thread["samples"].Size(); ++index) {
    for (const rapidjson::Value& frame : thread["samples"][index].GetArray())
      stacks += text(file["shared"]["frames"][frame.GetUint()]["name"]) + " ";
    stacks += fmt::format("{}\n", thread["weights"][index].GetDouble());
  }
  CHECK(stacks == "main work 100\nmain sleep [blocked] [off-cpu] 1300\n");
}

TEST_CASE("the still flame graph is well-formed, and keeps waits from burying CPU time") {
  need("libxml2-utils");
  const TempDir directory;
  const auto titles = [&](const std::string& recording, const std::string& part) {
    return must(fmt::format("skewless export {} --format svg -o - | "
                            R"(xmllint --xpath '//*[name()="title"][contains(., "{}")]/text()' -)",
                            recording, part),
                directory.path());
  };
  save_waits(directory / "waits.skl");
  CHECK(titles("waits.skl", "main") == "100 samples, 100%: main (app)\n1300 samples, 100%: main (app)\n");

  ScriptedRecording script;
  script.samples(1, {.stack = script.stack({"no\xef\xbf\xbf"})});
  script.save(directory / "odd.skl");
  CHECK(titles("odd.skl", "no") == "1 samples, 100%: no\\uffff (app)\n");

  save_slivers(directory / "slivers.skl");
  CHECK(must("skewless export slivers.skl --format svg -o -", directory.path()).find("601 frames are too narrow") !=
        std::string::npos);
}

}  // namespace
}  // namespace skewless::test::page_test
