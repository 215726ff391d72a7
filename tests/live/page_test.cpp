// The flame graph in Chromium, and pprof in Go's own tool.
#include <doctest/doctest.h>

#include <sstream>

#include "support/json_rows.h"
#include "support/odd_names.h"
#include "support/profiler_cli.h"
#include "support/recorded.h"
#include "support/scripted.h"

namespace skewless::test::page_test {
namespace {

using namespace recording;

// What a script that drives the page may use.
constexpr const char* kDriver = R"(
  const $ = (selector) => document.querySelector(selector);
  const frames = () => [...document.querySelectorAll('g.frame')];
  const frame = (name) => frames().find((g) => g.textContent.endsWith(name) && g.getAttribute('name') === name);
  const tip = (name) => frame(name).querySelector('title').textContent;
  const width = (name) => Math.round(100 * frame(name).querySelector('rect').getAttribute('width') / $('#graph').clientWidth);
  const color = (name) => d3.rgb(frame(name).querySelector('rect').getAttribute('fill'));
  const settle = () => new Promise((resolve) => setTimeout(resolve, 600));
  const set = (selector, property, value, event = 'change') => {
    $(selector)[property] = value;
    $(selector).dispatchEvent(new Event(event));
    return settle();
  };
  const seen = {};
)";

// Opens the page with no network, runs `script`, and gives the object `seen` that it fills.
Json in_chromium(const TempDir& directory, const std::string& page, const std::string& script) {
  need("chromium");
  // Timers follow Chromium's virtual time and animation frames do not, so d3's transitions would lag on a busy machine.
  std::string html = slurp(directory / page);
  html.insert(html.find("<script"), "<script>requestAnimationFrame = (step) => setTimeout(step, 16)</script>");
  spit(directory / "driven.html",
       fmt::format(
           "{}<script>(async () => {{ {} try {{ await settle(); {} }} catch (error) {{ seen.error = error.stack; }}"
           "document.documentElement.textContent = encodeURIComponent(JSON.stringify(seen)); }})()</script>",
           html, kDriver, script));
  Json seen = parse_json(
      must("dom=$(HOME=$PWD timeout 120 unshare --net --pid --fork --kill-child --mount-proc chromium --headless "
           "--no-sandbox --disable-gpu --window-size=1200,900 --virtual-time-budget=20000 --dump-dom "
           "file://$PWD/driven.html | sed 's/<[^>]*>//g; s/%/\\\\x/g') && printf %b \"$dom\"",
           directory.path()));
  if (seen.HasMember("error")) FAIL(text(seen["error"]));
  return seen;
}

// Self counts by function, from `go tool pprof -top`.
Counts pprof_top(const TempDir& directory, const std::string& options) {
  need("golang-go");
  std::istringstream lines(must("HOME=$PWD go tool pprof -top -symbolize=none -nodefraction=0 -sample_index=0 " +
                                    options + " p.pb.gz | sed '1,/flat%/d; s/ (\\(partial-\\)\\?inline)$//'",
                                directory.path()));
  Counts counts;
  std::uint64_t flat = 0;
  for (std::string skip, name; lines >> flat >> skip >> skip >> skip >> skip >> std::ws && std::getline(lines, name);)
    if (flat > 0) counts[name] += flat;
  return counts;
}

TEST_CASE("the flame graph zooms, searches, inverts and picks threads" * doctest::test_suite("full")) {
  ScriptedRecording script;
  script.add(Thread{.id = 2, .process = 1, .tid = 101, .name = "worker"});
  script.samples(50, {.stack = script.stack({"main", "parse", "copy"})});
  script.samples(30, {.stack = script.stack({"main", "draw"})});
  script.samples(20, {.thread = 2, .stack = script.stack({"start", "copy"})});
  script.add(Loss{LossKind::ring_full, ScriptedRecording::at(1), ScriptedRecording::at(2), 17});
  const TempDir directory;
  script.save(directory / "p.skl");
  must("skewless export p.skl -o p.html", directory.path());
  const Json seen = in_chromium(directory, "p.html", R"(
    seen.account = $('#accounts').textContent.includes('100 recorded, 17 lost');
    seen.whole = width('draw');
    frame('main').dispatchEvent(new Event('click')); await settle();
    seen.zoomed = width('parse');
    $('#reset').click(); await settle();
    seen.reset = width('parse');
    await set('#search', 'value', '/^(copy|parse)$/', 'input');
    seen.matched = $('#matched').textContent;
    seen.highlighted = frames().filter((g) => g.querySelector('rect').getAttribute('fill') === MATCH_COLOR).length;
    await set('#invert', 'checked', true);
    seen.inverted = width('copy');
    await set('#thread', 'selectedIndex', 2);
    seen.worker = frames().map((g) => g.getAttribute('name')).join(' ');
  )");
  CHECK(seen["account"].GetBool());
  CHECK(seen["whole"].GetUint64() == 30);
  CHECK(seen["zoomed"].GetUint64() == 63);
  CHECK(seen["reset"].GetUint64() == 50);
  CHECK(text(seen["matched"]) == "70 samples, 70.00%");
  CHECK(seen["highlighted"].GetUint64() == 3);
  CHECK(seen["inverted"].GetUint64() == 70);
  CHECK(text(seen["worker"]) == "all copy start");
}

TEST_CASE("odd names stay text in the flame graph and in pprof" * doctest::test_suite("full")) {
  Capture capture = ScriptedRecording::usual_capture();
  capture.target = "</title></h1><img src=x>";
  ScriptedRecording script(capture);
  Counts expected;
  ThreadId thread = 1;
  for (const OddName& name : odd_names()) {
    script.add(Thread{.id = ++thread, .process = 1, .tid = 101, .name = name.raw});
    script.samples(3, {.thread = thread, .stack = script.stack({name.raw})});
    expected[name.shown] = 3;
  }
  const TempDir directory;
  script.save(directory / "p.skl");
  must("skewless export p.skl -o p.html -o p.pb.gz", directory.path());
  const Json seen = in_chromium(directory, "p.html", R"(
    seen.labels = frames().slice(1).map((g) => ({name: g.querySelector('div').textContent, count: parseInt(g.textContent)}));
    seen.title = document.title;
    seen.images = document.images.length;
    seen.threads = $('#thread').length;
  )");
  CHECK(counts_by(seen["labels"], "name", "count") == expected);
  CHECK(text(seen["title"]) == capture.target);
  CHECK(seen["images"].GetUint64() == 0);
  CHECK(seen["threads"].GetUint64() == expected.size() + 1);
  CHECK(pprof_top(directory, "") == expected);
}

TEST_CASE("the differential flame graph shows growth in red, and can show what is gone" * doctest::test_suite("full")) {
  const TempDir directory;
  for (const bool after : {false, true}) {
    ScriptedRecording script;
    script.samples(after ? 300 : 100, {.stack = script.stack({"main", "grew"})});
    script.samples(after ? 0 : 200, {.stack = script.stack({"main", "gone"})});
    script.samples(100, {.stack = script.stack({"main", "same"})});
    script.save(directory / (after ? "b.skl" : "a.skl"));
  }
  must("skewless diff a.skl b.skl -o d.html", directory.path());
  const Json seen = in_chromium(directory, "d.html", R"(
    seen.grew = tip('grew');
    seen.redness = color('grew').r - color('grew').b;
    seen.same = color('same').r - color('same').b;
    await set('#side', 'value', '0');
    seen.gone = width('gone');
    seen.blueness = color('gone').b - color('gone').r;
  )");
  CHECK(text(seen["grew"]) == "0.100 s → 0.300 s (+200.00%): grew (app)");
  CHECK(seen["redness"].GetInt() > 50);
  CHECK(seen["same"].GetUint64() == 0);
  CHECK(seen["gone"].GetUint64() == 50);
  CHECK(seen["blueness"].GetInt() > 50);
}

TEST_CASE("pprof has counts, CPU time, mappings, lines, inlines and thread labels" * doctest::test_suite("full")) {
  ScriptedRecording script;
  script.add(Thread{.id = 2, .process = 1, .tid = 101, .name = "worker"});
  script.samples(5, {.stack = script.stack({"main"})});
  script.samples(7, {.thread = 2, .stack = script.push(0, 1, 0x40)});
  script.add(Name{1, 0x40, SymbolStatus::named, {{"outer", "a.c", 3}, {"inlined", "a.h", 9}}});
  const TempDir directory;
  script.save(directory / "p.skl");
  must("skewless export p.skl -o p.pb.gz", directory.path());
  CHECK(pprof_top(directory, "-tagfocus=thread=worker") == Counts{{"inlined", 7}});
  const std::string raw = must("HOME=$PWD go tool pprof -raw p.pb.gz | tr -s ' \n' ' '", directory.path());
  for (const char* part : {"samples/count cpu/nanoseconds", " 7 7000000: ", "0x40 M=1 inlined a.h:9", "outer a.c:3",
                           "/nowhere/app 0123456789abcdef"})
    CHECK_MESSAGE(raw.find(part) != std::string::npos, raw);
}

TEST_CASE("pprof, profiler-cli, the flame graph and report agree on a real recording" * doctest::test_suite("full")) {
  const TempDir directory;
  const Recorded recorded = record(directory, "-o p.pb.gz -o p.html -o p.json -- shares 1");
  const Counts self = counts_by(recorded.report["functions"], "name", "self");
  REQUIRE(recorded.samples("recorded") > 500);
  CHECK(pprof_top(directory, "") == self);
  const Json functions = ProfilerCli(directory / "p.json").ask("thread functions --limit 0");
  CHECK(counts_by(functions["functions"], "name", "selfSamples") == self);
  const Json seen = in_chromium(directory, "p.html", R"(
    seen.total = parseInt(tip('all'));
    seen.sixty = parseInt(tip('sixty'));
    await set('#invert', 'checked', true);
    seen.self = d3.select('#graph').datum().children.map((node) => ({name: node.data.name, count: node.value}));
  )");
  CHECK(seen["total"].GetUint64() == recorded.samples("recorded"));
  CHECK(seen["sixty"].GetUint64() == row_with(recorded.report["functions"], "name", "sixty")["total"].GetUint64());
  CHECK(counts_by(seen["self"], "name", "count") == self);
}

}  // namespace
}  // namespace skewless::test::page_test
