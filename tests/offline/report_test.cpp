// `report` and folded stacks, on recordings whose contents are known.
#include <doctest/doctest.h>

#include "support/reading.h"

namespace skewless::test::report_test {
namespace {

using namespace recording;
using doctest::Approx;
constexpr auto at = ScriptedRecording::at;

TEST_CASE_FIXTURE(Reading, "folded stacks label kernel frames, inlines, truncated stacks and waits, over segments") {
  script.samples(2, {.stack = script.stack({"main", "work"})});
  script.begin_segment();
  script.add(Module{.id = 2, .kind = ModuleKind::kernel});
  script.samples(4, {.stack = script.stack({"sys_read"}, script.stack({"main", "read"}), 2)});
  script.samples(1, {.stack = script.stack({"main", "work"})});
  script.samples(5, {.stack = script.stack({"main", "work"}), .end = SKL_END_DEPTH_LIMIT});
  script.samples(1, {.stack = script.stack({"main"}), .state = ThreadState::blocked, .periods = 30});
  script.samples(1, {.stack = script.stack({"main"}), .state = ThreadState::preempted, .periods = 7});
  script.samples(6, {.stack = script.push(0, 1, 0x40)});
  script.add(Name{1, 0x40, SymbolStatus::named, {{"outer", "a.c", 3}, {"inlined", "a.h", 9}}});
  script.samples(1, {.end = SKL_END_UNREADABLE_STACK});
  save();
  CHECK(folded() ==
        "app;[incomplete: depth_limit];main;work 5\n"
        "app;[incomplete: unreadable_stack] 1\n"
        "app;main;[blocked];[off-cpu] 30\n"
        "app;main;[preempted];[off-cpu] 7\n"
        "app;main;read;sys_read_[k] 4\n"
        "app;main;work 3\n"
        "app;outer;inlined 6\n");
  const Json json = report();
  CHECK(json["samples"]["recorded"].GetUint64() == 19);
  CHECK(json["samples"]["complete"].GetUint64() == 13);
  CHECK(json["incomplete"]["depth_limit"].GetUint64() == 5);
  CHECK(json["waits"]["blocked_periods"].GetUint64() == 30);
  CHECK(counts_by(json["lines"], "file", "self") == Counts{{"a.h", 6}});
  CHECK(counts_by(json["libraries"], "name", "self")["[off-cpu]"] == 37);
}

TEST_CASE_FIXTURE(Reading, "a recursive function counts once in a sample's total, and once for each caller") {
  script.samples(3, {.stack = script.stack({"main", "walk(int)", "walk(int)", "walk(int)", "leaf"})});
  script.samples(2, {.stack = script.stack({"main", "other", "walk(int)"})});
  save();
  const Json json = report("--callers walk --tree");
  CHECK(counts_by(json["functions"], "name", "self") == Counts{{"leaf", 3}, {"walk(int)", 2}});
  CHECK(counts_by(json["functions"], "name", "total") ==
        Counts{{"leaf", 3}, {"walk(int)", 5}, {"main", 5}, {"other", 2}});
  CHECK(counts_by(json["callers"], "name", "samples") == Counts{{"main", 3}, {"walk(int)", 3}, {"other", 2}});
  CHECK(text(json["tree"][row_with(json["tree"], "name", "other")["caller"].GetUint()]["name"]) == "main");
  CHECK(must("skewless report p.skl --tree | tail -n 7 | cut -c 26-", directory.path()) ==
        "main\n walk(int)\n  walk(int)\n   walk(int)\n    leaf\n other\n  walk(int)\n");
}

TEST_CASE_FIXTURE(Reading, "a system call and its wrapper of the same name have their callers once") {
  script.add(Module{.id = 2, .kind = ModuleKind::kernel, .path = "[kernel]"});
  script.samples(3, {.stack = script.stack({"getppid"}, script.stack({"main", "one", "getppid"}), 2)});
  save();
  const Json json = report("--callers getppid");
  CHECK(counts_by(json["callers"], "name", "samples") == Counts{{"one", 3}});
}

TEST_CASE("--jit is advised for .NET by the time in unnamed code, however few addresses the named code has") {
  for (const int in_stub : {1, 100}) {
    Reading reading;
    ScriptedRecording& script = reading.script;
    script.add(Module{.id = 2, .kind = ModuleKind::jit, .process = 1});
    script.add(Module{.id = 3, .path = "/dotnet/libcoreclr.so"});
    const StackId runtime = script.stack({"CallDescrWorker"}, 0, 3);
    script.samples(100, {.stack = script.push(runtime, 2, 0x5010)});
    for (std::uint64_t stub = 0; stub < 5; ++stub)
      script.samples(in_stub, {.stack = script.push(runtime, 2, 0x9000 + stub)});
    script.add(JitCode{2, at(0), 0x5000, 0x100, Language::other, {"Chain::Inner"}});
    reading.save();
    CHECK(holds(reading.skewless("report p.skl").out, ".NET names its functions only") == (in_stub == 100));
  }
}

TEST_CASE_FIXTURE(Reading, "a JIT frame has the name of the code that was there at its time") {
  script.add(Module{.id = 2, .kind = ModuleKind::jit, .process = 1});
  const StackId stack = script.stack({"helper"}, script.push(script.stack({"main"}), 2, 0x5010));
  script.samples(100, {.stack = stack});
  script.samples(7, {.stack = script.push(0, 2, 0x5100)});
  script.add(JitCode{2, at(60), 0x5008, 0x10, Language::javascript, {"second"}});
  script.add(JitCode{2, at(10), 0x5000, 0x100, Language::javascript, {"first"}});
  script.add(JitCode{2, at(80), 0x5011, 0x10, Language::javascript, {"beside"}});
  save();
  CHECK(folded() == "app;[jit] 7\napp;main;first;helper 60\napp;main;second;helper 40\n");
  const Json json = report();
  CHECK(json["frames"]["total"].GetUint64() == 307);
  CHECK(json["frames"]["unnamed"].GetUint64() == 7);
  CHECK(text(json["missing_symbols"][0]["remedy"]).find("perf map") != std::string::npos);
}

TEST_CASE("the account gives the cost in parts, the intervals and every gap") {
  Capture capture = ScriptedRecording::usual_capture();
  capture.interrupt_cost = 160 * kMicrosecond;
  Reading reading(capture);
  ScriptedRecording& script = reading.script;
  Sample sample{.stack = script.stack({"main"}), .follows_previous = true, .walk_cost = 32000, .ring_cost = 8000};
  script.samples(150, sample);
  sample.time = at(154);
  script.samples(49, sample);
  sample.time = at(900);
  sample.follows_previous = false;
  script.samples(1, sample);
  script.add(CollectorCost{.time = at(900), .cpu = 16 * kMillisecond});
  reading.save();

  // Each 1000 µs of sampled time is 800 of the program's own, 160 of interrupt and 40 of walking.
  const Json json = reading.report();
  CHECK(json["overhead"]["per_sample_us"].GetDouble() == Approx(200));
  CHECK(json["overhead"]["estimated_percent"].GetDouble() == Approx(25));
  CHECK(json["overhead"]["interrupt"]["percent"].GetDouble() == Approx(20));
  CHECK(json["overhead"]["collector"]["percent"].GetDouble() == Approx(10));
  CHECK(json["overhead"]["threads"][0]["estimated_percent"].GetDouble() == Approx(25));
  CHECK(json["intervals"]["count"].GetUint64() == 198);
  CHECK(json["intervals"]["p99_us"].GetDouble() == Approx(1000));
  CHECK(json["intervals"]["max_us"].GetDouble() == Approx(5000));
  REQUIRE(json["gaps"].Size() == 1);
  CHECK(json["gaps"][0]["start"].GetDouble() == Approx(0.149));
}

TEST_CASE_FIXTURE(Reading, "samples that do not add up to the kernel's count are not passed over") {
  script.samples(10, {.stack = script.stack({"main"})});
  script.add(Loss{LossKind::ring_full, at(2), at(3), 4});
  script.add(Loss{LossKind::markers, at(2), at(3), 9});
  std::int64_t taken = 14;
  SUBCASE("they add up") {}
  SUBCASE("one is missing") { taken = 15; }
  script.save(directory / "p.skl", true, taken);
  const Outcome outcome = skewless("report p.skl --json");
  const Json json = parse_json(outcome.out);
  CHECK(json["samples"]["taken"].GetInt64() == taken);
  CHECK(json["samples"]["lost"].GetUint64() == 4);
  CHECK(json["markers_lost"].GetUint64() == 9);
  CHECK((outcome.err.find("DO NOT ADD UP") != std::string::npos) == (taken == 15));
}

TEST_CASE_FIXTURE(Reading, "a marker's begin and end count once, also when nested or unmatched") {
  const auto mark = [&](MarkerPhase phase, int time, const char* name) {
    script.add(Marker{1, phase, at(time), 0, name});
  };
  mark(MarkerPhase::end, 0, "began before");
  mark(MarkerPhase::begin, 1, "nested");
  mark(MarkerPhase::begin, 2, "nested");
  mark(MarkerPhase::end, 4, "nested");
  mark(MarkerPhase::instant, 5, "tick");
  mark(MarkerPhase::end, 11, "nested");
  mark(MarkerPhase::begin, 12, "never ends");
  for (int i = 1; i <= 100; ++i) script.add(Marker{1, MarkerPhase::interval, at(20), i * kMicrosecond, "ramp"});
  save();
  const Json json = report();
  CHECK(counts_by(json["markers"], "name", "count") ==
        Counts{{"began before", 1}, {"nested", 2}, {"tick", 1}, {"never ends", 1}, {"ramp", 100}});
  CHECK(row_with(json["markers"], "name", "nested")["max_us"].GetDouble() == Approx(10000));
  const auto& ramp = row_with(json["markers"], "name", "ramp");
  CHECK(ramp["total_us"].GetDouble() == Approx(5050));
  CHECK(ramp["p50_us"].GetDouble() == Approx(50));
  CHECK(ramp["p99_us"].GetDouble() == Approx(99));
}

TEST_CASE_FIXTURE(Reading, "filters keep what was asked for") {
  for (const ProcessId id : {2U, 3U}) {
    script.add(Process{.id = id, .pid = static_cast<Pid>(100 * id), .name = "cc"});
    script.add(Thread{.id = id, .process = id, .tid = static_cast<Pid>(100 * id), .name = "cc"});
  }
  script.samples(10, {.stack = script.stack({"main", "plan(int)"})});
  script.samples(20, {.thread = 2, .stack = script.stack({"main", "parse"})});
  script.samples(30, {.thread = 3, .stack = script.stack({"main", "planet"})});
  script.samples(1, {.stack = script.stack({"main"}), .state = ThreadState::blocked, .periods = 1000});
  save();
  CHECK(folded("--from 0.005 --to 0.012") == "app;main;plan(int) 5\ncc;main;parse 2\n");
  CHECK(folded("--from 0.5 --to 0.6") == "app;main;[blocked];[off-cpu] 100\n");
  CHECK(folded("--pid 300,999") == "cc;main;planet 30\n");
  CHECK(folded("--thread '^c+$' --focus parse") == "cc;main;parse 20\n");
  CHECK(folded("--focus plan") == "app;main;plan(int) 10\n");
  CHECK(report()["processes"].Size() == 3);
  const Json merged = report("--merge");
  CHECK(row_with(merged["processes"], "name", "cc")["merged"].GetUint64() == 2);
  CHECK(row_with(merged["threads"], "name", "cc")["samples"].GetUint64() == 50);
  CHECK(skewless("report p.skl --pid 7").err.find("no sample") != std::string::npos);
}

TEST_CASE_FIXTURE(Reading, "what a flight recorder holds from before its start is left out") {
  const StackId stack = script.stack({"main"});
  script.samples(8, {.time = at(-5), .stack = stack});
  script.add(Loss{LossKind::ring_full, at(-4), at(-3), 4});
  save();
  CHECK(folded() == "app;main 3\n");
  CHECK(report()["samples"]["taken"].GetUint64() == 3);
}

TEST_CASE_FIXTURE(Reading, "a stored name outlives its file, and a recording that was cut short still opens") {
  script.samples(2, {.stack = script.push(script.stack({"main"}), 1, 0x40)});
  script.add(Name{1, 0x40, SymbolStatus::no_symbol, {{"app+0x20"}}});
  script.samples(1, {.stack = script.push(0, 1, 0x80)});
  script.save(directory / "p.skl", false);
  must("printf torn >>p.skl", directory.path());
  CHECK(folded("--symbols .") == "app;app+0x80 1\napp;main;app+0x20 2\n");
  CHECK(report()["warnings"].Size() == 2);
  must("skewless export p.skl -o p.skl", directory.path());
  CHECK(folded() == "app;app+0x80 1\napp;main;app+0x20 2\n");
  CHECK(report()["warnings"].Size() == 1);
}

TEST_CASE_FIXTURE(Reading, "callers and callees go several levels deep, and a unique part of a name finds them") {
  script.samples(5, {.stack = script.stack({"main", "load", "app::Parser::next(int)", "lex", "malloc"})});
  script.samples(3, {.stack = script.stack({"main", "check", "app::Parser::next(char)", "lex"})});
  script.samples(2, {.stack = script.stack({"main", "next_job", "malloc"})});
  save();
  const auto last_column = [&](const std::string& options) {
    return must("skewless report p.skl " + options + " | sed -n '/^Call/,$p' | sed -n 's/.*  app      //p'",
                directory.path());
  };
  CHECK(last_column("--callers malloc --depth 2") ==
        "malloc\n← lex\n  ← app::Parser::next(int)\n← next_job\n  ← main\n");
  CHECK(last_column("--callees next") == "app::Parser::next\n→ lex\n  → malloc\n");
  const Json json = report("--callees parser::ne --callers llo --depth 1");
  CHECK(counts_by(json["callees"], "name", "samples") == Counts{{"lex", 8}});
  CHECK(counts_by(json["callees"], "name", "self") == Counts{{"lex", 3}});
  CHECK(counts_by(json["callers"], "name", "samples") == Counts{{"lex", 5}, {"next_job", 2}});
  CHECK(json["callers"][0]["callers"].Empty());
  CHECK(text(report("--callers malloc")["callers"][0]["callers"][0]["callers"][0]["name"]) == "load");

  const Outcome ambiguous = skewless("report p.skl --callers nex");
  CHECK(ambiguous.status == 2);
  CHECK(holds(ambiguous.err, "80.0%  app::Parser::next\n"));
  CHECK(holds(ambiguous.err, "20.0%  next_job\n"));
  CHECK(holds(skewless("report p.skl --callers absent").out, "no sampled stack has a call to absent"));
}

TEST_CASE_FIXTURE(Reading, "processes show their command line, parent, CPU and wall time, also without a sample") {
  script.add(Process{2, 200, 100, "cc1", at(100), at(400), {"cc1", "my file.c"}, 0});
  script.add(Thread{.id = 2, .process = 2, .tid = 200, .name = "cc1"});
  script.add(Process{3, 300, 100, "false", at(400), at(401), {"false", "\033[2J"}, 1});
  const StackId stack = script.stack({"main"});
  script.samples(250, {.time = at(100), .thread = 2, .stack = stack});
  script.samples(1, {.time = at(350), .thread = 2, .stack = stack, .state = ThreadState::blocked, .periods = 50});
  script.samples(1, {.time = at(999), .stack = stack});
  save();
  const Json json = report();
  const auto& compiler = row_with(json["processes"], "command", "cc1 'my file.c'");
  CHECK(compiler["parent_pid"].GetInt() == 100);
  CHECK(compiler["start"].GetDouble() == Approx(0.1));
  CHECK(compiler["end"].GetDouble() == Approx(0.4));
  CHECK(compiler["cpu_seconds"].GetDouble() == Approx(0.25));
  CHECK(row_with(json["processes"], "name", "app")["end"].GetDouble() == Approx(1));
  const std::string table = must("skewless report p.skl --by process | tr -s ' '", directory.path());
  CHECK(holds(table, "250 ms 0.100 s 300 ms 200 cc1 'my file.c'\n"));
  CHECK(holds(table, "1 ms 300 (exit 1) false '\\x1b[2J'\n"));
}

TEST_CASE_FIXTURE(Reading, "in a terminal a build's processes show their source files, and forks that exec stay out") {
  const StackId stack = script.stack({"main"});
  ProcessId id = 1;
  for (const std::string name : {"lexer", "parser"}) {
    const auto pid = static_cast<Pid>(200 + id);
    script.add(Process{++id, pid, 100, "make", at(1), at(2), {"make", "-j2"}});
    script.add(Process{++id,
                       pid,
                       100,
                       "cc1",
                       at(2),
                       at(9),
                       {"/usr/lib/gcc/x86_64-linux-gnu/12/cc1", "-quiet", "-imultiarch", "x86_64-linux-gnu",
                        "/home/me/src/" + name + ".c", "-O2"},
                       0});
    script.add(Thread{.id = id, .process = id, .tid = pid, .name = "cc1"});
    script.samples(3, {.thread = id, .stack = stack});
  }
  save();
  const std::string screen =
      must("script -qec 'stty cols 80; skewless report p.skl --by process' /dev/null", directory.path());
  CHECK(holds(screen, "cc1 … lexer.c …"));
  CHECK(holds(screen, "cc1 … parser.c …"));
  CHECK(report()["processes"].Size() == 2);
  CHECK(
      holds(skewless("report p.skl --by process").out, "-quiet -imultiarch x86_64-linux-gnu /home/me/src/lexer.c -O2"));
}

TEST_CASE_FIXTURE(Reading, "a wait counts for the program's line that waited, not the C library's") {
  script.add(Module{.id = 2, .path = "/lib/libc.so.6"});
  const StackId caller = script.push(0, 1, 0x40);
  script.samples(1, {.stack = script.push(caller, 2, 0x80), .state = ThreadState::blocked, .periods = 30});
  script.samples(4, {.stack = caller});
  script.add(Name{1, 0x40, SymbolStatus::named, {{"main", "a.c", 3}}});
  script.add(Name{2, 0x80, SymbolStatus::named, {{"read", "read.c", 26}}});
  save();
  CHECK(counts_by(report()["lines"], "file", "waiting") == Counts{{"a.c", 30}});
  CHECK(holds(must("skewless report p.skl --by line | tr -s ' '", directory.path()), "100% 4 30 a.c:3 main\n"));
}

TEST_CASE_FIXTURE(Reading, "without a file the readers take profile.skl, and export can write to a pipe") {
  script.samples(3, {.stack = script.stack({"main"})});
  save();
  CHECK(holds(skewless("report").err, "no profile.skl here"));
  CHECK(holds(must("cp p.skl profile.skl && skewless report", directory.path()), "3 recorded"));
  CHECK(must("skewless export -o - --format FOLDED", directory.path()) == "app;main 3\n");
  CHECK(must("skewless export p.skl -o - --format pprof | gzip -t && ls", directory.path()) == "p.skl\nprofile.skl\n");
  CHECK(run("script -qec 'skewless export p.skl -o - --format pprof' /dev/null", directory.path()).status == 2);
}

TEST_CASE_FIXTURE(Reading, "under sudo, a recording that only root may read opens, and the output is the user's") {
  save();
  CHECK(must("chmod 600 p.skl && export SUDO_UID=65534 SUDO_GID=65534 && skewless report p.skl >&2 && "
             "skewless diff p.skl p.skl >&2 && skewless export p.skl -o p.folded && stat -c %u p.folded",
             directory.path()) == "65534\n");
}

TEST_CASE_FIXTURE(Reading, "bad arguments are usage errors, bad files are failures, and neither leaves an output") {
  save();
  for (const char* arguments : {"export p.skl",
                                "export p.skl -o x.txt",
                                "export p.skl -o x.json --from 2 --to 1",
                                "report p.skl --from nan",
                                "export p.skl -o x.json --thread '('",
                                "export p.skl -o x.json --pid 1,,2",
                                "export p.skl -o x.skl --pid 1",
                                "export p.skl -o x.json x.html",
                                "report p.skl --by colour",
                                "report p.skl --symbols p.skl",
                                "diff p.skl",
                                "diff p.skl p.skl -o x.json",
                                "export p.skl -o -",
                                "export p.skl -o x.json --format folded",
                                "report p.skl --state idle",
                                "report p.skl --frames python",
                                "report p.skl --callers f --depth 0",
                                "diff p.skl p.skl --by line",
                                "diff p.skl p.skl --fail-above much",
                                "annotate p.skl",
                                "annotate p.skl f --source-dir /nonexistent",
                                "symbolize --symbols /nonexistent /bin/true </dev/null"})
    CHECK_MESSAGE(skewless(arguments).status == 2, std::string(arguments));
  for (const char* arguments : {"export gone.skl -o x.json", "export /dev/null -o x.json", "report /etc/passwd"})
    CHECK_MESSAGE(skewless(arguments).status == 125, std::string(arguments));
  CHECK(must("ls -A", directory.path()) == "p.skl\n");
}

TEST_CASE_FIXTURE(Reading, "a recording without samples exports in every format, in any letter case") {
  save();
  must(
      "skewless export p.skl -o a.JSON -o a.Json.Gz -o a.FOLDED -o a.HTML -o a.PB.GZ -o a.SKL && gzip -t a.*.G[zZ] && "
      "skewless report a.SKL && skewless diff p.skl a.SKL",
      directory.path());
  CHECK(parse_json(slurp(directory / "a.JSON"))["threads"][0]["samples"]["data"].Empty());
  CHECK(report()["overhead"]["estimated_percent"].GetDouble() == 0);
}

TEST_CASE_FIXTURE(Reading, "a report fits the terminal, and is coloured only there") {
  const std::string name = "f<" + std::string(300, 'T') + ">()";
  script.samples(3, {.stack = script.stack({"main", name})});
  save();
  const auto on_terminal = [&](const std::string& environment) {
    return must(
        "TERM=xterm " + environment + " script -qec 'stty cols 60; skewless report p.skl 2>/dev/null' /dev/null",
        directory.path());
  };
  CHECK(on_terminal("NO_COLOR=").find("\033[1m") != std::string::npos);
  const std::string plain = on_terminal("NO_COLOR=1");
  CHECK(plain.find('\033') == std::string::npos);
  spit(directory / "plain", plain);
  CHECK(must("LC_ALL=C.UTF-8 wc -L <plain", directory.path()) == "60\n");
  const std::string piped = skewless("report p.skl").out;
  CHECK(piped.find(name) != std::string::npos);
  CHECK(piped.find('\033') == std::string::npos);
}

}  // namespace
}  // namespace skewless::test::report_test
