// What `record` says at its end, and where its files go.
#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>
#include <regex>

#include "support/recorder.h"
#include "support/records.h"

namespace skewless::test::record_output_test {
namespace {

bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

TEST_CASE("record ends with the busiest functions, one line on the samples, and the next command") {
  const TempDir directory;
  const std::string said = run("skewless record -- shares 0.3", directory.path()).err;
  INFO(said);
  CHECK(std::regex_match(said, std::regex("skewless: the busiest functions.*\n.*function\n( +[0-9.<]+%  .*\n){1,5}"
                                          "skewless: [0-9]+ samples in .*% complete stacks, about .*% overhead\n"
                                          "skewless: next: skewless report profile.skl.*\n")));
  const Json report = parse_json(must("skewless report profile.skl --json", directory.path()));
  const std::size_t first_row = said.find('%');
  CHECK(said.substr(0, said.find('\n', first_row)).ends_with(report["functions"][0]["name"].GetString()));
  CHECK(has(said, fmt::format(" {} samples", report["samples"]["recorded"].GetInt())));

  const std::string account = run("skewless record --verbose -- shares 0.05", directory.path()).err;
  for (const char* topic : {"skewless: samples ", "skewless: collector ", "skewless: intervals ", "profile.json.gz"})
    CHECK_MESSAGE(has(account, topic), account);
}

TEST_CASE("record says more only when something is wrong") {
  const TempDir directory;
  must(fmt::format("strip -o stripped {}", workload("shares")), directory.path());
  CHECK(has(run("skewless record -- ./stripped 0.1", directory.path()).err, "of samples, in stripped: install"));
  CHECK(has(run("skewless record -F 1 -- true", directory.path()).err, "nothing ran long enough"));
}

TEST_CASE("--jit says in one line which runtimes it met") {
  need("nodejs");
  const TempDir directory;
  const std::string said = run("skewless record --jit -- node -e 0", directory.path()).err;
  INFO(said);
  CHECK(has(said, "skewless: --jit: asked Node.js to name generated code.\n"));
  CHECK(!has(said, "NODE_OPTIONS"));
  CHECK(!has(said, "Firefox's sandbox"));
  CHECK(has(run("skewless record --jit --verbose -- true", directory.path()).err, "NODE_OPTIONS="));
}

TEST_CASE("--no-command-lines keeps every argument out of the recording") {
  const TempDir directory;
  const auto arguments_in = [&](const std::string& options) {
    record(directory, options + " -- sh -c 'shares 0.05 canary; true'");
    std::string text = records_in<recording::Capture>(directory / "profile.skl").at(0).target + "\n";
    for (const recording::Process& process : records_in<recording::Process>(directory / "profile.skl"))
      for (const std::string& word : process.command) text += word + "\n";
    return text;
  };
  CHECK(has(arguments_in(""), "\ncanary\n"));
  CHECK(arguments_in("--no-command-lines") == "sh\n");
}

TEST_CASE("-o - writes the profile alone to stdout, and leaves no file") {
  const TempDir directory;
  const Outcome outcome =
      run("TMPDIR=$PWD skewless record -o - --format folded -- sh -c 'echo chatter; shares 0.1'", directory.path());
  REQUIRE(outcome.status == 0);
  CHECK(has(outcome.err, "chatter"));
  CHECK(Stacks(outcome.out).through("sixty").share_with({"main", "sixty"}) == 1);
  CHECK(must("ls -A", directory.path()).empty());
  must("skewless record -o - --format skl -- shares 0.1 | cat >piped.skl", directory.path());
  CHECK(open_recording(directory / "piped.skl").stacks.through("sixty").count() > 0);
  CHECK(
      has(run("script -qec 'skewless record -o - --format pprof -- true' /dev/null", directory.path()).out, "garble"));
  for (const char* options : {"-o -", "--format folded", "-o - --format png", "-o - --format folded --every 1"})
    CHECK(run(fmt::format("skewless record {} -- true", options), directory.path()).status == 2);
}

TEST_CASE("a recording whose file or folder goes during the capture is saved, and its place is named") {
  const TempDir directory;
  std::string change;
  SUBCASE("the file is removed") { change = "rm out/p.skl"; }
  SUBCASE("the file is replaced") { change = "mv out/p.skl moved; echo other >out/p.skl"; }
  SUBCASE("the folder is removed") { change = "rm -r out"; }
  SUBCASE("the folder is made anew") { change = "rm -r out; mkdir out"; }
  const Outcome outcome =
      run(fmt::format("mkdir out; skewless record -o out/p.skl -o out/p.folded --pid-file pid -- sh "
                      "-c 'until [ -e pid ]; do :; done; shares 0.05; {}'",
                      change),
          directory.path());
  INFO(outcome.err);
  CHECK(outcome.status == 0);
  CHECK(has(outcome.err, "is saved again as out/p.skl"));
  CHECK(open_recording(directory / "out/p.skl").stacks.through("sixty").count() > 0);
  CHECK(Stacks(slurp(directory / "out/p.folded")).through("sixty").count() > 0);
}

TEST_CASE("where the working directory is removed, the files go to a temporary folder") {
  const TempDir directory;
  const Outcome outcome =
      run("export TMPDIR=$PWD; mkdir gone; cd gone; skewless record -- sh -c 'until [ -e profile.skl ]; do :; done; "
          "shares 0.05; rm -r ../gone'",
          directory.path());
  INFO(outcome.err);
  CHECK(outcome.status == 0);
  std::smatch named;
  REQUIRE(std::regex_search(outcome.err, named, std::regex("next: skewless report (/[^, ]*)")));
  CHECK(open_recording(named[1]).stacks.through("sixty").count() > 0);
  must("gzip -t skewless-*/profile.json.gz", directory.path());
}

TEST_CASE("--every goes on when its folder is removed") {
  const TempDir directory;
  const Outcome outcome =
      run("mkdir out; skewless record --every 0.2 -o out/p.skl -- sh -c 'until [ -e out/p.1.skl ]; do :; done; "
          "mv out old; until [ -e out/p.4.skl ]; do :; done'",
          directory.path());
  INFO(outcome.err);
  CHECK(outcome.status == 0);
  CHECK(open_recording(directory / "out/p.4.skl").samples("recorded") > 0);
}

TEST_CASE("--keep bounds what failing exports leave") {
  const TempDir directory;
  const Outcome outcome =
      run("skewless record --every 0.1 --keep 1 -o p.folded -- sh -c 'mkdir $(seq -f p.%g.folded 200); "
          "until ls p.folded.1[0-9].skl.part >/dev/null 2>&1; do sleep 0.05; done'",
          directory.path());
  CHECK(outcome.status == 125);
  CHECK(std::stoi(must("ls *.part | wc -l", directory.path())) <= 6);
}

TEST_CASE("a limit on open files or memory that is reached is named") {
  const auto check_named = [](const std::string& limit, const std::string& command, const std::string& words) {
    const TempDir directory;
    must("skewless record -o p.skl -- true", directory.path());
    // Root could raise the limit again.
    const Outcome outcome =
        run(fmt::format("ulimit {}; exec setpriv --bounding-set -sys_resource skewless {}", limit, command),
            directory.path());
    INFO("ulimit " << limit << ": " << outcome.err);
    CHECK(outcome.status == 125);
    CHECK(has(outcome.err, words));
  };
  check_named("-n 4", "record -- true", "ulimit -n is 4");
  check_named("-n 5", "export p.skl -o p.folded", "ulimit -n is 5");
  check_named("-v 400000", "record --last 1 --memory 1G -- true", "ulimit -v is 400000");
  check_named("-d 4000", "record -- true", "ulimit -d is 4000");
}

}  // namespace
}  // namespace skewless::test::record_output_test
