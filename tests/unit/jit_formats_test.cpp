#include "core/jit/formats.h"

#include <doctest/doctest.h>

#include "core/jit/labels.h"

namespace skewless::test::jit_formats_test {
namespace {

using recording::Language;

TEST_CASE("each runtime's label gives its language, function, file and line") {
  struct Case {
    const char* label;
    Language language;
    const char* function;
    const char* file;
    std::uint32_t line;
  };
  for (const Case& expected : std::initializer_list<Case>{
           {"JS:*inner /my app/a.js:7:15", Language::javascript, "inner", "/my app/a.js", 7},
           {"JS:~get size node:internal/util:12:3", Language::javascript, "get size", "node:internal/util", 12},
           {"LazyCompile:^f evalmachine.<anonymous>:4", Language::javascript, "f", "evalmachine.<anonymous>", 4},
           {"Eval:~ /a.js:1:1", Language::javascript, "(anonymous)", "/a.js", 1},
           {"JS:wasm-function[0]-0-liftoff", Language::webassembly, "wasm-function[0]", "", 0},
           {"Ion: draw (http://localhost:8000/a.js:30:9)", Language::javascript, "draw", "http://localhost:8000/a.js",
            30},
           {"Baseline: file:///a.js:1:1", Language::javascript, "(anonymous)", "file:///a.js", 1},
           {"py::Tree.walk:/srv/a:b.py", Language::python, "Tree.walk", "/srv/a:b.py", 0},
           {"int java.lang.String.indexOf(int, int)", Language::java, "java.lang.String.indexOf(int, int)", "", 0},
           {"instance void [App] Shop.Cart::Add(int32)[OptimizedTier1]", Language::dotnet, "Shop.Cart::Add(int32)", "",
            0},
           {"$lists:map/2", Language::erlang, "lists:map/2", "", 0},
           {"'Elixir.Enum':'-map/2-fun-0-'/1-CodeInfoPrologue", Language::erlang, "'Elixir.Enum':'-map/2-fun-0-'/1", "",
            0},
           {"$global::call_bif_shared", Language::other, "global::call_bif_shared", "", 0},
           {"RegExp:a:b/2", Language::other, "RegExp:a:b/2", "", 0},
           {"Builtin:ArrayMap", Language::other, "Builtin:ArrayMap", "", 0},
           {"StubRoutines (1)", Language::other, "StubRoutines (1)", "", 0},
           {"RegExp:a b.(c)", Language::other, "RegExp:a b.(c)", "", 0}}) {
    CAPTURE(std::string(expected.label));
    const jit::JitLabel parsed = jit::parse_jit_label(expected.label);
    CHECK(parsed.language == expected.language);
    CHECK(parsed.function.function == expected.function);
    CHECK(parsed.function.file == expected.file);
    CHECK(parsed.function.line == expected.line);
  }
}

std::vector<std::string> map_entries(jit::PerfMapParser& parser, std::string_view text, std::size_t used) {
  std::vector<std::string> entries;
  CHECK(parser.parse(text, [&](const jit::JitEntry& entry) {
    entries.push_back(std::to_string(entry.start) + " " + std::to_string(entry.size) + " " + std::string(entry.label));
  }) == used);
  return entries;
}

TEST_CASE("a perf map may have a BOM, CRLF, blank lines, 0x, capitals and junk") {
  jit::PerfMapParser parser;
  const std::string text =
      "\xef\xbb\xbf"
      "a 1 first one\r\n\r\n  0x0B\t0X2  second \nzz 1 no\n1 2\n1x 2 no\n";
  CHECK(map_entries(parser, text + "c 3 unfinis", text.size()) ==
        std::vector<std::string>{"10 1 first one", "11 2 second"});
}

TEST_CASE("an endless line in a perf map is cut, and its rest is not taken for another") {
  jit::PerfMapParser parser;
  const std::string start = "1 2 " + std::string(20000, 'x');
  CHECK(map_entries(parser, start, start.size()) == std::vector{"1 2 " + std::string(jit::kLongestJitLabel, 'x')});
  CHECK(map_entries(parser, "3 4 rest\n5 6 next\n", 18) == std::vector<std::string>{"5 6 next"});
}

}  // namespace
}  // namespace skewless::test::jit_formats_test
