// What the readers show of a script: its own functions and lines, by its source map if it has one.
#include <doctest/doctest.h>
#include <unistd.h>

#include "support/reading.h"

namespace skewless::test::script_source_test {
namespace {

using namespace recording;

struct Python : Reading {
  enum : ModuleId { kInterpreter = 2, kScript, kLibc, kExtension, kKernel };

  Python() {
    script.add(Module{.id = kInterpreter, .path = "/usr/bin/python3.11"});
    script.add(Module{.id = kScript, .kind = ModuleKind::script, .path = "[python]"});
    script.add(Module{.id = kLibc, .path = "/lib/libc.so.6"});
    script.add(Module{.id = kExtension, .path = "/app/_umath.cpython-311-x86_64-linux-gnu.so"});
    script.add(Module{.id = kKernel, .kind = ModuleKind::kernel, .path = "[kernel]"});
    script.add(ScriptCode{kScript, 1, Language::python, {"job", "/app/a.py", 1}});
  }
  StackId at_line(std::uint32_t line, StackId caller = 0) {
    return script.push(caller, kScript, ScriptPosition{1, line}.offset());
  }
  StackId in(ModuleId module, const std::string& function, StackId caller) {
    return script.stack({function}, caller, module);
  }
};

TEST_CASE_FIXTURE(Python, "the runtime's helpers count for a script's line, and an extension keeps its frames") {
  const StackId helper = in(kInterpreter, "long_add", at_line(2));
  const StackId extension = in(kExtension, "PyArray_Sum", in(kInterpreter, "builtin_sum", at_line(3)));
  script.samples(7, {.stack = helper});
  script.samples(6, {.stack = in(kLibc, "_int_malloc", in(kLibc, "malloc", helper))});
  script.samples(5, {.stack = in(kLibc, "memcpy", extension)});
  script.samples(4, {.stack = in(kLibc, "free", in(kInterpreter, "PyObject_Free", extension))});
  script.samples(3, {.stack = in(kInterpreter, "visit_decref", in(kInterpreter, "gc_collect_main", helper))});
  script.samples(
      2, {.stack = in(kKernel, "vfs_read", in(kLibc, "read", in(kInterpreter, "os_read", at_line(4, helper))))});
  script.samples(1, {.stack = in(kInterpreter, "long_add", in(kInterpreter, "Py_InitializeFromConfig", 0))});
  save();
  CHECK(folded() ==
        "app;Py_InitializeFromConfig;long_add 1\napp;job 13\napp;job;PyArray_Sum 4\napp;job;PyArray_Sum;memcpy 5\n"
        "app;job;gc_collect_main 3\napp;job;job;os_read;read;vfs_read_[k] 2\n");
  CHECK(holds(folded("--frames mixed"), "app;job;long_add;malloc;_int_malloc 6\n"));
  const std::string overview = must("skewless report p.skl | tr -s ' '", directory.path());
  CHECK_MESSAGE(holds(overview, " a.py:2 job\n"), overview);
  CHECK_MESSAGE(holds(overview, " a.py:3 in job memcpy\n"), overview);
  CHECK(must("skewless report p.skl --by line | sed '1,/^Source lines/d' | awk 'NR > 1 {print $2, $3}'",
             directory.path()) == "16 a.py:2\n9 a.py:3\n2 a.py:4\n");
}

TEST_CASE_FIXTURE(Python, "a script's hottest line is the one with the most time in what it calls") {
  script.samples(2, {.stack = at_line(2)});
  script.samples(98, {.stack = in(kExtension, "dgemm", at_line(3))});
  save();
  CHECK(holds(skewless("annotate p.skl job").out, "a.py:3, with 98.0% of its total time"));
}

TEST_CASE_FIXTURE(Reading, "functions of one name that begin on one line are told apart by their columns") {
  script.add(Module{.id = 2, .kind = ModuleKind::script, .path = "[node]"});
  for (const auto& [id, first_column] : {std::pair(1U, 5U), std::pair(2U, 5U), std::pair(3U, 40U)}) {
    script.add(ScriptCode{2, id, Language::javascript, {"(anonymous)", "/a.js", 7}, first_column, first_column + id});
    script.samples(1, {.stack = script.push(0, 2, ScriptPosition{id, 7}.offset())});
  }
  save();
  CHECK(folded() == "app;(anonymous) (a.js:7:40) 1\napp;(anonymous) (a.js:7:5) 2\n");
}

TEST_CASE_FIXTURE(Reading, "the place of Ruby's evaluated code loses only its folders") {
  script.add(Module{.id = 2, .kind = ModuleKind::script, .path = "[ruby]"});
  script.add(ScriptCode{2, 1, Language::ruby, {"f", "(eval at /app/e.rb:7)", 1}});
  script.add(ScriptCode{2, 2, Language::ruby, {"f", "<internal:/lib/k.rb>", 1}});
  for (const std::uint32_t id : {1U, 2U})
    script.samples(1, {.stack = script.push(0, 2, ScriptPosition{id, 2}.offset())});
  save();
  for (const char* options : {"", "--redact"})
    CHECK(folded(options) == "app;f ((eval at e.rb:7)) 1\napp;f (<internal:k.rb>) 1\n");
  for (const char* command : {"report p.skl", "report p.skl --by line"})
    CHECK(holds(skewless(command).out, " (eval at e.rb:7):2 "));
}

TEST_CASE("Java's lines come with the flags that make them exact") {
  for (const char* command : {"report {} --by line", "annotate {} ShortCalls.main"})
    CHECK(holds(must("skewless " + fmt::format(fmt::runtime(command), source_path("tests/fixtures/v1/java.skl"))),
                "-XX:+DebugNonSafepoints"));
}

TEST_CASE_FIXTURE(Reading, "the report says that Java's inlined methods may be missed, unless the JVM has the flag") {
  script.add(Module{.id = 2, .kind = ModuleKind::script, .path = "[java]"});
  script.add(ScriptCode{2, 1, Language::java, {"J.loop()", "J.java", 1}});
  script.samples(9, {.stack = script.push(0, 2, ScriptPosition{1, 2}.offset())});
  save();
  CHECK(holds(skewless("report p.skl").out, "an inlined Java method"));

  Capture capture = ScriptedRecording::usual_capture();
  capture.target = "java -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints J";
  Reading exact(capture);
  exact.script.add(Module{.id = 2, .kind = ModuleKind::script, .path = "[java]"});
  exact.script.add(ScriptCode{2, 1, Language::java, {"J.loop()", "J.java", 1}});
  exact.script.samples(9, {.stack = exact.script.push(0, 2, ScriptPosition{1, 2}.offset())});
  exact.save();
  CHECK_FALSE(holds(must("skewless report p.skl", exact.directory.path()), "an inlined Java method"));
}

TEST_CASE_FIXTURE(Reading, "a script's URL is shown without its content, credentials and query") {
  script.add(Module{.id = 2, .kind = ModuleKind::script, .path = "[node]"});
  std::uint32_t id = 0;
  for (const SourceFrame& function : {SourceFrame{"f", "data:text/javascript,a='hunter'"},
                                      {"f", "file:///q.mjs?token=hunter/x"},
                                      {"f", "https://me:hunter@example.org/@a/r.mjs#hunter"},
                                      {"f", "/s.ts?key=hunter"},
                                      {"{closure:ftp://me:hunter@h/t.php:1}", "ftp://me:hunter@h/t.php"},
                                      {"g data:text/javascript,let hunter", "=hunter"}}) {
    script.add(ScriptCode{2, ++id, Language::javascript, function});
    script.samples(1, {.stack = script.push(0, 2, ScriptPosition{id, 1}.offset())});
  }
  save();
  CHECK(folded() ==
        "app;f ([data URL]) 1\napp;f (q.mjs) 1\napp;f (r.mjs) 1\napp;f (s.ts) 1\napp;g 1\n"
        "app;{closure:ftp://h/t.php:1} 1\n");
  CHECK_FALSE(holds(must("skewless export p.skl -o p.json && cat p.json", directory.path()), "hunter"));
}

TEST_CASE_FIXTURE(Reading, "the generator that stands for an async function has that function's name and place") {
  script.add(Module{.id = 2, .kind = ModuleKind::script, .path = "[node]"});
  std::uint32_t id = 0;
  for (const std::string code : {"function load(n) {\n  return __awaiter(this, void 0, void 0, function* () {",
                                 "const save = (n = f()) =>\n  (0, tslib.__awaiter)(void 0, [], void 0, function* () {",
                                 "function other(n) {\n  return run(n, function* () {"}) {
    const std::string path = directory / fmt::format("{}.js", ++id);
    spit(path, code);
    spit(path + ".map", R"({"sources": ["a.ts"], "mappings": "AAGA"})");
    const auto column = static_cast<std::uint32_t>(code.rfind('(') - code.find('\n'));
    script.add(ScriptCode{2,
                          id,
                          Language::javascript,
                          {"(anonymous)", path, 2},
                          column,
                          column,
                          static_cast<std::uint32_t>(code.size())});
    script.samples(1, {.stack = script.push(0, 2, ScriptPosition{id, 2}.offset())});
  }
  save();
  CHECK(folded() == "app;(anonymous) 1\napp;load 1\napp;save 1\n");
}

// A script of one line, as a minifier leaves it. By its map, `n` is `work`, and columns 14 and 21 are on lines 5 and 6.
struct Bundle : Reading {
  static constexpr std::string_view kCode = "function n(t){t++;  return t}\n//# sourceMappingURL=maps/a%20b.map\n";
  static constexpr std::string_view kMap =
      R"({"version": 3, "sources": ["../src/a.ts"], "names": ["work"], "mappings": "AAGA,SAASA,CAAI,IACT,MACA"})";

  Bundle() {
    must("mkdir -p 'my app/maps' 'my app/src'", directory.path());
    spit(directory / "my app/a.mjs", kCode);
    spit(directory / "my app/maps/a b.map", kMap);
    spit(directory / "my app/src/a.ts", "\n\n\nfunction work(count: number) {\n  count++;\n  return count;\n}\n");
  }
  void save_as_run_by(std::uint32_t uid) {
    script.add(Module{.id = 2, .kind = ModuleKind::script, .path = "[node]", .uid = uid, .gid = uid});
    for (const auto& [id, column] : {std::pair(1U, 16U), std::pair(2U, 21U)}) {
      script.add(ScriptCode{
          2, id, Language::javascript, {"n", "file://" + directory / "my%20app/a.mjs", 1}, 11, column, kCode.size()});
      script.samples(static_cast<int>(id), {.stack = script.push(0, 2, ScriptPosition{id, 1}.offset())});
    }
    save();
  }
  void check_unmapped(std::string_view reason, const std::string& options = "") const {
    const Outcome outcome = skewless("export p.skl -o - --format folded " + options);
    CHECK(outcome.out == "app;n 3\n");
    CHECK_MESSAGE(holds(outcome.err, reason), outcome.err);
  }
};

TEST_CASE_FIXTURE(Bundle, "a source map gives the original function and lines, and an export keeps them") {
  save_as_run_by(0);
  const std::string annotated = must("skewless annotate p.skl work | tr -s ' '", directory.path());
  CHECK_MESSAGE(holds(annotated, " 1 33.3% 5 count++;\n 66.7% 2 66.7% 6 return count;\n"), annotated);
  CHECK(must("skewless export p.skl -o named.skl && rm -r 'my app' && skewless export named.skl -o - --format folded",
             directory.path()) == "app;work 3\n");
}

TEST_CASE_FIXTURE(Bundle, "a source map is found under --source-dir, with its script or alone") {
  save_as_run_by(0);
  must("mv 'my app' kept", directory.path());
  CHECK(folded() == "app;n 3\n");
  CHECK(folded("--source-dir kept") == "app;work 3\n");
  must("mkdir alone && cp kept/maps/* alone/a.mjs.map", directory.path());
  CHECK(folded("--source-dir alone") == "app;work 3\n");
}

TEST_CASE_FIXTURE(Bundle, "a source map may be an index of others, and begin with a mark") {
  save_as_run_by(0);
  for (const char* start : {"\xef\xbb\xbf", ")]}'\n"}) {
    spit(directory / "my app/maps/a b.map",
         fmt::format(R"({}{{"sections": [{{"offset": {{"line": 0, "column": 0}}, "map": {}}}]}})", start, kMap));
    CHECK(folded() == "app;work 3\n");
  }
}

TEST_CASE_FIXTURE(Bundle,
                  "a source map that is damaged, missing or of another build is not applied, and that is said") {
  save_as_run_by(0);
  spit(directory / "my app/a.mjs", " " + std::string(kCode));
  check_unmapped("has changed since it was loaded");
  spit(directory / "my app/a.mjs", kCode);
  for (const std::string& damaged :
       {std::string(kMap.substr(0, 50)), std::string(R"({"sources": [], "mappings": "AAAA"})"),
        "{\"a\":" + std::string(1'000'000, '[')}) {
    spit(directory / "my app/maps/a b.map", damaged);
    check_unmapped("is damaged");
  }
  // Inside a word, beyond the line, and beyond the last line.
  for (const char* mappings : {"AAAA,IAAA", "AAAA,gEAAA", "AAAA;;;;AAAA"}) {
    spit(directory / "my app/maps/a b.map", fmt::format(R"({{"sources": ["a.ts"], "mappings": "{}"}})", mappings));
    check_unmapped("is of another build");
  }
  must("truncate -s 300M 'my app/maps/a b.map'", directory.path());
  check_unmapped("is larger than");
  must("rm 'my app/maps/a b.map' && mkfifo 'my app/maps/a b.map'", directory.path());
  check_unmapped("is missing or unreadable");
}

TEST_CASE_FIXTURE(Bundle, "a source map is read with the rights of the user who ran the script") {
  save_as_run_by(65534);
  CHECK(folded() == "app;work 3\n");
  must(fmt::format("chmod {} 'my app/maps/a b.map'", geteuid() == 0 ? "600" : "000"), directory.path());
  check_unmapped("is missing or unreadable");
}

TEST_CASE_FIXTURE(Bundle, "annotate opens a script that is named by a file: URL") {
  must("rm -r 'my app/maps'", directory.path());
  save_as_run_by(0);
  CHECK(holds(skewless("annotate p.skl n").out, "function n(t){t++;"));
}

}  // namespace
}  // namespace skewless::test::script_source_test
