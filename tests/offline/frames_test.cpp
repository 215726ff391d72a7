// Which frames and which time the readers show.
#include <doctest/doctest.h>

#include "support/reading.h"

namespace skewless::test::frames_test {
namespace {

using namespace recording;

TEST_CASE_FIXTURE(Reading, "--state gives the CPU profile and the waiting one from one recording") {
  script.samples(2, {.stack = script.stack({"work"})});
  script.samples(1, {.stack = script.stack({"nap"}), .state = ThreadState::blocked, .periods = 30});
  script.samples(1, {.stack = script.stack({"work"}), .state = ThreadState::preempted, .periods = 7});
  save();
  CHECK(folded("--state running") == "app;work 2\n");
  CHECK(folded("--state waiting") == "app;nap;[blocked];[off-cpu] 30\napp;work;[preempted];[off-cpu] 7\n");
  CHECK(report("--state all")["selected"].GetUint64() == 39);
  CHECK(parse_json(skewless("diff p.skl p.skl --json --state running").out)["after"].GetDouble() == 0.002);
}

TEST_CASE_FIXTURE(Reading, "--frames shows script frames in place of the interpreter's, alone, or not at all") {
  script.add(Module{.id = 2, .path = "/usr/bin/python3.11"});
  script.add(Module{.id = 3, .kind = ModuleKind::script, .path = "Python 3.11"});
  script.add(Module{.id = 4, .kind = ModuleKind::jit, .process = 1});
  script.add(ScriptCode{3, 1, Language::python, {"job", "a.py", 1}});
  script.add(JitCode{4, ScriptedRecording::at(0), 0x5000, 0x100, Language::javascript, {"handler"}});
  const StackId loop = script.stack({"main", "_PyEval_EvalFrameDefault"}, 0, 2);
  const StackId job = script.push(loop, 3, ScriptPosition{1, 4}.offset());
  script.samples(5, {.stack = script.stack({"PyObject_Vectorcall", "list_sort"}, job, 2)});
  script.samples(1, {.stack = job, .state = ThreadState::blocked, .periods = 9});
  script.samples(2, {.stack = loop});  // its script frames could not be read
  script.samples(3, {.stack = script.push(script.stack({"node"}), 4, 0x5010)});
  save();
  CHECK(folded("--frames mixed") ==
        "app;main;_PyEval_EvalFrameDefault 2\napp;main;job;[blocked];[off-cpu] 9\napp;main;job;list_sort 5\n"
        "app;node;handler 3\n");
  CHECK(folded("--frames script") ==
        "app;[no script frames] 2\napp;handler 3\napp;job 5\napp;job;[blocked];[off-cpu] 9\n");
  CHECK(folded("--frames native --state running") ==
        "app;main;_PyEval_EvalFrameDefault 2\napp;main;_PyEval_EvalFrameDefault;PyObject_Vectorcall;list_sort 5\n"
        "app;node;handler 3\n");
  CHECK(folded("--focus job --state running") == "app;main;job 5\n");
}

TEST_CASE_FIXTURE(Reading, "a stripped interpreter's plumbing lacks symbols only where it is shown") {
  script.add(Module{.id = 2, .path = "/nowhere/python3.11"});
  script.add(Module{.id = 3, .kind = ModuleKind::script, .path = "Python 3.11"});
  script.add(ScriptCode{3, 1, Language::python, {"job", "a.py", 1}});
  script.samples(5, {.stack = script.push(script.push(0, 3, ScriptPosition{1, 4}.offset()), 2, 0x40)});
  save();
  CHECK(report()["missing_symbols"].Empty());
  CHECK(report("--frames native")["missing_symbols"][0]["self"].GetUint64() == 5);
}

TEST_CASE_FIXTURE(Reading, "the pieces and copies that LTO, PGO and BOLT make of a function are that function") {
  for (const char* name : {"f", "f.cold", "f.cold.55", "f.lto_priv.0", "f.isra.0.constprop.1.cold", "f.part.3",
                           "f.warm", "f.__uniq.1234.llvm.99", "n::g(int) (.cold)", "n::g(int) (.lto_priv.0.cold.2)",
                           "f._omp_fn.0", "n::g(int) (.resume.cold)"})
    script.samples(1, {.stack = script.stack({"main", name})});
  script.samples(1, {.stack = script.push(0, 1, 0x40)});
  script.add(Name{1, 0x40, SymbolStatus::named, {{"main.cold", "main.go", 3}}});
  save();
  CHECK(
      folded() ==
      "app;main.cold 1\napp;main;f 8\napp;main;f._omp_fn.0 1\napp;main;n::g(int) (.resume) 1\napp;main;n::g(int) 2\n");
  CHECK(folded("--focus f") == "app;main;f 8\n");
  CHECK(counts_by(report("--callers f")["callers"], "name", "samples") == Counts{{"main", 8}});
}

}  // namespace
}  // namespace skewless::test::frames_test
