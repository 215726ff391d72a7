#include <doctest/doctest.h>

#include <csignal>
#include <filesystem>

#include "support/json_rows.h"
#include "support/shell.h"

namespace skewless::test::gate_test {
namespace {

TEST_CASE("gate: without root, it fails a slower command and names the function") {
  const TempDir directory;
  const Outcome outcome = run(
      as_ordinary_user() + " skewless gate --before 'three_loops 10 100' --after 'three_loops 10 500' --json -o d.html",
      directory.path());
  INFO(outcome.err, outcome.out);
  REQUIRE(outcome.status == 1);
  CHECK(holds(outcome.err, "above the limit of 5%"));
  const Json json = parse_json(outcome.out);
  CHECK(text(json["outcome"]) == "slower");
  CHECK(json["cpu"]["low"].GetDouble() > 5);
  REQUIRE(!json["changes"].Empty());
  CHECK(text(json["changes"][0]["name"]) == "middle");
  CHECK(json["changes"][0]["low"].GetDouble() > 0);
  CHECK(holds(slurp(directory / "d.html"), "<html"));
}

TEST_CASE("gate: it passes an unchanged command, and cannot tell from too few rounds") {
  const std::string same = "skewless gate --before 'three_loops 5 100' --after 'three_loops 5 100 # s3cret' ";
  const Outcome passed = run(same + "--fail-above 50 --markdown");
  CHECK_MESSAGE(passed.status == 0, passed.err);
  CHECK(passed.out.starts_with("**Passed:** CPU time"));
  CHECK(!holds(passed.out, "s3cret"));
  const Outcome unclear = run(same + "--max-time 1ms");
  CHECK(unclear.status == 3);
  CHECK_MESSAGE(holds(unclear.err, "It would take about 6 rounds: give --max-time"), unclear.err);
}

TEST_CASE("gate: --measure wall sees waiting, and the verdict stands where nothing can be recorded") {
  need("strace");
  // strace refuses perf_event_open and bpf, as a container's seccomp profile does.
  const Outcome outcome = run(
      "strace -f --seccomp-bpf -o /dev/null -e trace=perf_event_open,bpf -e inject=perf_event_open,bpf:error=EACCES "
      "skewless gate --measure wall --warmup 0 --before true --after 'sleep 0.1'");
  INFO(outcome.err);
  CHECK(outcome.status == 1);
  CHECK(holds(outcome.err, "wall time changed by +"));
  CHECK(holds(outcome.err, "no function can be named"));
}

TEST_CASE("gate: a command that fails is an error, and Ctrl-C is no pass") {
  const TempDir directory;
  const Outcome crashed = run("skewless gate --before true --after 'echo broken >&2; kill -SEGV $$'", directory.path());
  CHECK(crashed.status == 125);
  CHECK_MESSAGE(holds(crashed.err, "exit status 139 under '--after'. Its output ends: broken"), crashed.err);
  for (const char* misuse : {"--before true", "--before true --after ' '", "--before true --after sleep 1",
                             "--before true --after true -o d.json"})
    CHECK(run(fmt::format("skewless gate {}", misuse), directory.path()).status == 2);

  Background gate("exec skewless gate --before 'touch began; sleep 100' --after true", directory.path());
  wait_until([&] { return std::filesystem::exists(directory / "began"); });
  gate.signal(SIGINT);
  CHECK(gate.wait().status == 130);
}

TEST_CASE("gate: it refuses a command that leaves work running, and begins no round after --max-time") {
  const TempDir directory;
  const Outcome left = run("skewless gate --before true --after 'sleep 1 &'");
  CHECK(left.status == 125);
  CHECK_MESSAGE(holds(left.err, "--after left processes running"), left.err);
  const Outcome late =
      run("skewless gate --max-time 50ms --before true --after 'echo >>ran; sleep 0.1' -o d.html", directory.path());
  CHECK_MESSAGE(late.status == 3, late.err);
  CHECK(slurp(directory / "ran") == "\n");
}

TEST_CASE("gate: it waits for a helper that exits just after the command, and counts its time" *
          doctest::test_suite("alone")) {
  const Outcome outcome = run("skewless gate --before 'shares 0.02' --after 'shares 0.02; shares 0.02 &'");
  CHECK_MESSAGE(outcome.status == 1, outcome.err);
}

TEST_CASE("gate: it counts the time of children that nobody waits for") {
  need("python3");
  const TempDir directory;
  spit(directory / "ignores.py",
       "import os, signal, sys\nsignal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
       "if os.fork() == 0: os.execvp('three_loops', sys.argv)\ntry: os.wait()\nexcept ChildProcessError: pass\n");
  const Outcome outcome = run(
      fmt::format("skewless gate --before '{0} ignores.py 10 100' --after '{0} ignores.py 10 500'", "/usr/bin/python3"),
      directory.path());
  CHECK_MESSAGE(outcome.status == 1, outcome.out, outcome.err);
}

TEST_CASE("diff refuses to judge a command that failed, on either engine") {
  const TempDir directory;
  for (const std::string& user : {std::string(), as_ordinary_user()}) {
    run(fmt::format("rm -f ?.skl; {0} skewless record -o a.skl -- shares 0.05; {0} skewless record -o b.skl -- sh -c "
                    "'shares 0.05; exit 7'",
                    user),
        directory.path());
    const Outcome outcome = run("skewless diff a.skl b.skl --fail-above 5", directory.path());
    CHECK(outcome.status == 125);
    CHECK_MESSAGE(holds(outcome.err, "the command of b.skl failed with exit status 7"), outcome.err);
    const Outcome cut =
        run(user + " skewless record -d 0.1 -o c.skl -- shares 100; skewless diff a.skl c.skl --fail-above 5",
            directory.path());
    CHECK_MESSAGE(holds(cut.err, "cannot judge --fail-above: c.skl ends before its command did"), cut.err);
  }
  // A command that -d has stopped did not fail.
  must("skewless record -d 0.2 -o c.skl -- shares 100 && skewless diff c.skl c.skl --fail-above 5", directory.path());
}

}  // namespace
}  // namespace skewless::test::gate_test
