// pprof in Go's own tool.
#include <doctest/doctest.h>

#include "support/odd_names.h"
#include "support/pprof.h"
#include "support/scripted.h"

namespace skewless::test::pprof_test {
namespace {

using namespace recording;

TEST_CASE("odd names stay text in pprof") {
  ScriptedRecording script;
  Counts expected;
  ThreadId thread = 1;
  for (const OddName& name : odd_names()) {
    script.add(Thread{.id = ++thread, .process = 1, .tid = 101, .name = name.raw});
    script.samples(3, {.thread = thread, .stack = script.stack({name.raw})});
    expected[name.shown] = 3;
  }
  const TempDir directory;
  script.save(directory / "p.skl");
  must("skewless export p.skl -o p.pb.gz", directory.path());
  CHECK(pprof_top(directory, "") == expected);
}

TEST_CASE("pprof has counts, CPU time, mappings, lines, inlines and thread labels") {
  ScriptedRecording script;
  script.add(Thread{.id = 2, .process = 1, .tid = 101, .name = "worker"});
  script.samples(5, {.stack = script.stack({"main"})});
  script.samples(7, {.thread = 2, .stack = script.push(0, 1, 0x40)});
  script.add(Name{1,
                  0x40,
                  SymbolStatus::named,
                  {{.function = "outer", .file = "a.c", .line = 3, .linkage_name = "_Z5outerv", .start_line = 2},
                   {"inlined", "a.h", 9}}});
  const TempDir directory;
  script.save(directory / "p.skl");
  must("skewless export p.skl -o p.pb.gz", directory.path());
  CHECK(pprof_top(directory, "-tagfocus=thread=worker") == Counts{{"inlined", 7}});
  const std::string raw = must("HOME=$PWD go tool pprof -raw p.pb.gz | tr -s ' \n' ' '", directory.path());
  for (const char* part : {"samples/count cpu/nanoseconds", " 7 7000000: ", "0x40 M=1 inlined a.h:9",
                           "outer a.c:3 s=2(_Z5outerv)", "/nowhere/app 0123456789abcdef"})
    CHECK_MESSAGE(raw.find(part) != std::string::npos, raw);
}

}  // namespace
}  // namespace skewless::test::pprof_test
