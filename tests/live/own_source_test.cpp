// The first screen of a script's profile names its own function and line.
#include <doctest/doctest.h>

#include "support/json_rows.h"
#include "support/recorder.h"

namespace skewless::test::own_source_test {
namespace {

// The first row under a heading, with single blanks.
std::string first_row(const std::string& screen, const std::string& heading) {
  const TempDir folder;
  spit(folder / "screen", screen);
  return must(fmt::format("grep -m1 -A2 '{}' screen | tail -1 | tr -s ' '", heading), folder.path());
}

void check_first_screen(const TempDir& folder, const std::string& summary, const std::string& ending) {
  CHECK_MESSAGE(first_row(summary, "busiest functions").ends_with(ending), summary);
  const std::string report = must("skewless report", folder.path());
  CHECK_MESSAGE(first_row(report, "Functions by self").ends_with(ending), report);
}

// Builds a program of tests/workloads/typescript into dist/.
void build(const TempDir& folder, const std::string& tool, const std::string& program) {
  must("mkdir -p src && cp " + source_path("tests/workloads/typescript") + "/* src", folder.path());
  if (tool.starts_with("tsc"))
    must(fmt::format("PATH={}:$PATH {} --noCheck --module commonjs --target es2022 --outDir dist src/{}.ts",
                     need("--npm typescript@7.1.2"), tool, program),
         folder.path());
  else
    must(fmt::format("{} --bundle --minify --charset=utf8 --platform=node --outdir=dist src/{}.ts", tool, program),
         folder.path());
}

TEST_CASE("TypeScript has the functions and lines of Node's own mapped trace, through tsc and a minified bundle") {
  need("nodejs esbuild");
  for (const std::string tool : {"tsc --sourceMap", "esbuild --sourcemap", "esbuild --sourcemap=inline"}) {
    INFO(tool);
    const TempDir folder;
    build(folder, tool, "batch");
    const Recorded recorded = record(folder, "-- node --enable-source-maps dist/batch.js");
    check_first_screen(folder, recorded.outcome.err, " cart.ts:11 dedupe\n");
    must("rm -r dist", folder.path());
    CHECK_MESSAGE(recorded.stacks.through("dedupe").share_with({"runAll", "total", "dedupe"}) > 0.95,
                  recorded.stacks.text());
    for (const char* caller : {"total", "runAll"}) {
      const std::string hottest =
          must(fmt::format("skewless annotate {} | grep -oP 'hottest +\\K[^,]+'", caller), folder.path());
      CHECK_MESSAGE(holds(recorded.outcome.out, "/src/" + hottest.substr(0, hottest.size() - 1) + ":"), hottest,
                    recorded.outcome.out);
    }
    CHECK(holds(must("skewless annotate dedupe", folder.path()), "Math.sqrt(out[i].id)"));
  }
}

TEST_CASE("TypeScript that Node compiles in memory does not pass for its file, unless only its types are stripped") {
  const TempDir folder;
  spit(folder / "a.ts",
       "type N = number;\n\n\nfunction spin(n: N) {\n  while (process.uptime() < n);\n}\nspin(0.5);\n");
  for (const std::string option : {"", "--experimental-transform-types"}) {
    const Recorded recorded = record(folder, fmt::format("-- {}/bin/node {} a.ts", need("--conda nodejs=24"), option));
    const std::string lines = must("skewless report --by line", folder.path());
    CHECK_MESSAGE(holds(recorded.outcome.err, "was compiled in memory") == !option.empty(), recorded.outcome.err);
    CHECK_MESSAGE(holds(lines, option.empty() ? "a.ts:5" : "a.ts (compiled):"), lines);
  }
}

TEST_CASE("annotate warns of a script that was edited after its process began") {
  need("python3");
  const TempDir folder;
  spit(folder / "a.py", "def spin():\n  print(flush=True)\n  while True: pass\nspin()\n");
  const Background program("exec /usr/bin/python3 a.py", folder.path());
  wait_until([&] { return !program.out().empty(); });
  const auto warns = [&] {
    record(folder, fmt::format("-d 0.2 -p {}", program.pid()));
    return holds(run("skewless annotate spin", folder.path()).err, "is newer than the process");
  };
  must("touch -d '1 minute ago' a.py", folder.path());
  CHECK(!warns());
  must("sed -i '1i import os' a.py", folder.path());
  CHECK(warns());
}

TEST_CASE("a source map is found in the process's own root, by top too") {
  need("nodejs esbuild");
  const TempDir folder;
  build(folder, "esbuild --sourcemap=external", "batch");
  const Background container("exec unshare --mount sh -c 'mount --bind dist /mnt && echo && exec sleep 600'",
                             folder.path());
  wait_until([&] { return !container.out().empty(); });
  const std::string command = fmt::format("-- nsenter --mount --target {} node /mnt/batch.js", container.pid());
  CHECK(first_row(record(folder, command).outcome.err, "busiest functions").ends_with(" cart.ts:11 dedupe\n"));
  const std::string top = must("skewless top --interval 0.3 " + command + " | tr -s ' '", folder.path());
  CHECK_MESSAGE(holds(top, " cart.ts:11 dedupe\n"), top);
}

TEST_CASE("on a Python with symbols, time and a leak are the script's, at its lines") {
  const std::string python = need("--conda python=3.14") + "/bin/python";
  const TempDir folder;
  spit(folder / "app.py", R"(import os, time
kept = []
def leak():
    kept.extend([number << 9000 for number in range(30_000)])
def slow():
    while time.process_time() < 0.5:
        sorted(map(str, range(20_000)))
leak()
slow()
os._exit(0)
)");
  const Recorded recorded = record(folder, "-- " + python + " app.py");
  check_first_screen(folder, recorded.outcome.err, " app.py:7 slow\n");
  CHECK(first_row(must("skewless report --by line", folder.path()), "Source lines").ends_with(" app.py:7 slow\n"));
  record(folder, "--heap -- " + python + " app.py");
  const std::string lines = must("skewless report --heap live --by line", folder.path());
  CHECK_MESSAGE(first_row(lines, "Source lines").ends_with(" app.py:4 leak\n"), lines);
}

TEST_CASE("Express in TypeScript has complete stacks, and its slow line on the first screen" *
          doctest::test_suite("full")) {
  need("curl esbuild");
  const std::string commands = need("--npm express@5.1.0");
  for (const std::string tool : {"tsc --sourceMap", "esbuild --sourcemap"}) {
    INFO(tool);
    const TempDir folder;
    must(fmt::format("ln -s {}/.. node_modules", commands), folder.path());
    build(folder, tool, "server");
    const Background server(
        fmt::format(
            "NODE_ENV=production exec setpriv --reuid 65534 --regid 65534 --clear-groups {}/node dist/server.js",
            commands),
        folder.path());
    wait_until([&] { return server.out().ends_with('\n'); });
    const Background client(
        fmt::format("exec curl -s 'http://127.0.0.1:{}/cart?[1-1000000]' >/dev/null", std::stoi(server.out())));
    let_run(server.pid(), 0.5);
    BackgroundRecord recorder(folder, fmt::format("-p {}", server.pid()));
    let_run(server.pid(), 3);
    recorder.signal(SIGINT);
    check_first_screen(folder, recorder.wait().err, " cart.ts:11 dedupe\n");
    const Recorded recorded = open_recording(folder / "profile.skl");
    const rapidjson::Value& scripts = recorded.report["scripts"][0];
    MESSAGE(recorded.stacks.share_complete(), " complete, ", scripts["complete"].GetUint64(), " of ",
            scripts["total"].GetUint64(), " with every script frame");
    CHECK(recorded.stacks.share_complete() >= 0.99);
    CHECK(scripts["complete"].GetDouble() >= 0.99 * scripts["total"].GetDouble());
    CHECK(recorded.stacks.through("dedupe").share([](const FoldedStack& stack) {
      return stack.has_in_order({"parserOnHeadersComplete", "trimPrefix", "dedupe"});
    }) >= 0.99);
  }
}

}  // namespace
}  // namespace skewless::test::own_source_test
