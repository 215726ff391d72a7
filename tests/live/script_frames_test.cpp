#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <sstream>

#include "read/profile/load.h"
#include "support/recorder.h"

namespace skewless::test::script_frames_test {
namespace {

std::string script(const std::string& name) { return source_path("tests/workloads/scripts/" + name); }
std::string chain_py() { return source_path("tests/workloads/naming/chain.py"); }

std::string debian(const std::string& package, const std::string& command) {
  need(package);
  return "/usr/bin/" + command;
}

std::string conda(const std::string& spec) {
  return need("--conda " + spec) + "/bin/" + spec.substr(0, spec.find_first_of("-="));
}

// The callers of `spin` in each sample, as the workloads print them, with how often they were seen.
std::map<std::string, std::uint64_t> callers_of_spin(const std::string& path) {
  const Fd file = profile::open_recording(path);
  const profile::Profile profile = profile::load(file.get(), path, {.filters = {.frames = profile::Frames::script}});
  std::map<std::string, std::uint64_t> seen;
  for (const profile::Tally& tally : profile.tallies) {
    std::string callers;
    bool in_spin = false;
    for (profile::StackId stack = tally.stack; stack != 0; stack = profile.stacks[stack].caller) {
      const profile::SourceLine& line = profile.locations[profile.stacks[stack].location].lines.front();
      const profile::Function& function = profile.functions[line.function];
      const std::string& source = profile.files[line.file];
      if (in_spin && !function.is_label() && !source.starts_with("<internal:"))
        callers = fmt::format("{}|{}|{}{}{}", function.name, source, line.line, callers.empty() ? "" : ";", callers);
      in_spin = in_spin || function.name == "spin";
    }
    if (in_spin) seen[callers] += tally.periods;
  }
  return seen;
}

void check_stacks_match(const TempDir& folder, const Recorded& recorded, const std::string& tracebacks) {
  std::map<std::string, std::uint64_t> seen = callers_of_spin(folder / "profile.skl");
  std::istringstream lines(tracebacks);
  int points = 0;
  for (std::string traceback; std::getline(lines, traceback); ++points) {
    // Each point has about 60 samples.
    CHECK_MESSAGE(seen[traceback] >= 20, traceback.substr(0, 600));
    seen.erase(traceback);
  }
  CHECK(points >= 13);
  for (const auto& [callers, count] : seen) FAIL_CHECK("no traceback is ", callers.substr(0, 600));
  REQUIRE(recorded.report["scripts"].Size() == 1);
  const auto& walks = recorded.report["scripts"][0];
  CHECK_MESSAGE(walks["complete"].GetDouble() >= 0.9 * walks["total"].GetDouble(), recorded.outcome.err);
}

Recorded check_known_points(const TempDir& folder, const std::string& command, const std::string& extension) {
  INFO(command);
  Recorded recorded = record(folder, fmt::format("-- {} {}", command, script("known_points." + extension)));
  check_stacks_match(folder, recorded, recorded.outcome.out);
  return recorded;
}

Stacks exported(const TempDir& folder, const std::string& options) {
  return Stacks(must("skewless export profile.skl -o - --format folded " + options, folder.path()));
}

void check_python(const std::string& command) {
  const TempDir folder;
  const Recorded recorded = check_known_points(folder, command, "py");
  const Stacks callback = recorded.stacks.through("at_callback");
  CHECK_MESSAGE(callback.share([](const FoldedStack& stack) {
    return stack.has_in_order({"<module>", "main", "ffi_call", "qsort_r", "at_callback", "spin"});
  }) == 1,
                callback.text());
  CHECK(callback.through("_PyEval_EvalFrameDefault").count() == 0);
  const Stacks native = exported(folder, "--frames native");
  CHECK(native.through("spin").count() == 0);
  CHECK(native.through("_PyEval_EvalFrameDefault").count() > native.count() / 2);
}

TEST_CASE("script frames: Debian's Python has the stacks of its own tracebacks") {
  check_python(debian("python3", "python3"));
}

TEST_CASE("script frames: the newest Python has the stacks of its own tracebacks") {
  check_python(conda("python=3.14"));
}

TEST_CASE("script frames: Debian's Ruby has the stacks of its own backtraces") {
  const TempDir folder;
  const Stacks sorting = check_known_points(folder, debian("ruby", "ruby"), "rb").stacks.through("at_sort_key");
  CHECK_MESSAGE(sorting.share([](const FoldedStack& stack) {
    return stack.has_in_order({"main", "rb_ary_each", "block in main", "at_sort_key"});
  }) == 1,
                sorting.text());
}

TEST_CASE("script frames: Debian's PHP has the stacks of its own backtraces") {
  const TempDir folder;
  const Stacks sorting = check_known_points(folder, debian("php-cli", "php"), "php").stacks.through("at_sort_key");
  CHECK_MESSAGE(sorting.share_with({"main", "usort", "zend_insert_sort", "at_sort_key"}) == 1, sorting.text());
}

TEST_CASE("script frames: long names of one length that differ in one early letter are two") {
  const TempDir folder;
  const std::string tail(200, 'x');
  for (const std::string head : {"a", "b"})
    spit(folder / (head + tail + ".php"), "<?php for ($i = 0; $i < 30000000; $i++) {}");
  record(folder,
         fmt::format("-- {0} -r 'require \"a{1}.php\"; require \"b{1}.php\";'", debian("php-cli", "php"), tail));
  const std::string path = folder / "profile.skl";
  const profile::Profile profile = profile::load(profile::open_recording(path).get(), path, {});
  for (const std::string head : {"a", "b"})
    CHECK(std::ranges::count(profile.files, folder / (head + tail + ".php")) == 1);
}

TEST_CASE("script frames: every other Python" * doctest::test_suite("full")) {
  for (const char* version : {"=3.9", "=3.10", "=3.11", "=3.12", "=3.13", "-freethreading=3.13", "-freethreading=3.14"})
    check_python(conda(std::string("python") + version));
}

TEST_CASE("script frames: every other Ruby" * doctest::test_suite("full")) {
  for (const char* spec : {"ruby=3.2", "ruby=3.3", "ruby=3.4", "ruby=4.0"})
    check_known_points(TempDir(), conda(spec), "rb");
}

TEST_CASE("script frames: a stripped Ruby that exports no loop has them in order" * doctest::test_suite("full")) {
  const TempDir folder;
  const std::string prefix = need("--conda ruby=3.4");
  must(fmt::format("strip -o libruby.so.3.4 {}/lib/libruby.so", prefix), folder.path());
  const std::string ruby = fmt::format("env LD_PRELOAD={} {}/bin/ruby", folder / "libruby.so.3.4", prefix);
  const Stacks sorting = check_known_points(folder, ruby, "rb").stacks.through("at_sort_key");
  CHECK_MESSAGE(sorting.share([](const FoldedStack& stack) {
    return !stack.has("sort_by_i") && stack.has_in_order({"<main>", "rb_ary_each", "block in main", "at_sort_key"});
  }) == 1,
                sorting.text());
}

TEST_CASE("script frames: every other PHP" * doctest::test_suite("full")) {
  for (const char* spec : {"php=7.4", "php=8.0", "php=8.1", "php=8.5"})
    check_known_points(TempDir(), conda(spec), "php");
}

TEST_CASE("script frames: a worker of PHP-FPM has them, from code in the shared cache") {
  need("php-fpm libfcgi-bin");
  const TempDir folder;
  // A worker serves one request, so that the second finds code of which it has touched nothing.
  spit(folder / "fpm.conf",
       fmt::format("[global]\nerror_log=/dev/stderr\n[www]\nlisten={}\npm=static\npm.max_children=1\n"
                   "pm.max_requests=1\n",
                   folder / "socket"));
  const Background server(
      "exec /usr/sbin/php-fpm[0-9]* -F -R -y fpm.conf -d opcache.file_update_protection=0 "
      "-d opcache.optimization_level=0",
      folder.path());
  const std::string request = fmt::format(
      "SCRIPT_FILENAME={} REQUEST_METHOD=GET cgi-fcgi -bind -connect socket | tail -n +3", script("known_points.php"));
  wait_for_file(folder / "socket");
  BackgroundRecord recorder(folder, fmt::format("-p {}", server.pid()));
  must(request, folder.path());
  const std::string tracebacks = must(request, folder.path());
  recorder.signal(SIGINT);
  REQUIRE(recorder.wait().status == 0);
  check_stacks_match(folder, open_recording(folder / "profile.skl"), tracebacks);
}

void check_chain(const Stacks& stacks) {
  CHECK_MESSAGE(stacks.through("inner").count() > stacks.count() / 2, stacks.text());
  CHECK_MESSAGE(stacks.through("inner").share_with({"<module>", "outer", "middle", "inner"}) == 1, stacks.text());
}

TEST_CASE("script frames: a program that embeds libpython has them, in namespaces of its own") {
  need("libpython3-dev");
  const TempDir folder;
  must(fmt::format("gcc -O1 -no-pie {} $(pkg-config --cflags --libs python3-embed) -o host", script("embedder.c")),
       folder.path());
  const Stacks stacks = record(folder, "-- unshare --mount --pid --fork --mount-proc ./host " + chain_py()).stacks;
  check_chain(stacks);
  CHECK(stacks.through("inner").share([](const FoldedStack& stack) {
    return stack.has_in_order({"main", "host_calls_python", "<module>"});
  }) == 1);
}

TEST_CASE("script frames: samples within the scheduler's tick have them") {
  check_chain(record(fmt::format("--clock tick -- {} {}", debian("python3", "python3"), chain_py())).stacks);
}

TEST_CASE("script frames: PYTHONPERFSUPPORT gives no frame twice") {
  const Stacks stacks =
      record(fmt::format("--jit -- env PYTHONPERFSUPPORT=1 {} {}", conda("python=3.14"), chain_py())).stacks;
  check_chain(stacks);
  CHECK(stacks.through("inner").share(
            [](const FoldedStack& stack) { return std::ranges::count(stack.frames, "outer") == 1; }) == 1);
}

TEST_CASE("script frames: processes that live 50 ms are named") {
  const TempDir folder;
  spit(folder / "short.py",
       "import sys, time\nname = 'process_' + sys.argv[1]\n"
       "exec(f'def {name}():\\n while time.process_time() < 0.05: pass\\n{name}()')\n");
  const Stacks stacks = record(folder, fmt::format("-- sh -c 'for n in 0 1 2 3 4 5 6 7; do {} -S short.py $n; done'",
                                                   debian("python3", "python3")))
                            .stacks;
  for (int number = 0; number < 8; ++number) CHECK(stacks.through(fmt::format("process_{}", number)).count() > 0);
}

TEST_CASE("script frames: waits have them, for a thread that was asleep and for the GIL" *
          doctest::test_suite("alone")) {
  std::string python;
  SUBCASE("one GIL for the process") { python = debian("python3", "python3"); }
  SUBCASE("one for each interpreter") { python = conda("python=3.14"); }
  const Background program(fmt::format("exec {} {}", python, script("waiting.py")));
  wait_until([&] { return !program.out().empty(); });
  const Stacks blocked = record(fmt::format("--off-cpu -d 0.5 -p {}", program.pid())).stacks.through("[blocked]");
  INFO(blocked.text());
  CHECK(blocked.through("nap").count() > 400);
  CHECK(blocked.through("nap").share([](const FoldedStack& stack) {
    return stack.has_in_order({"Thread.run", "nap"}) && !stack.has("[waiting for the GIL]");
  }) == 1);
  CHECK(blocked.through("compete").count() > 200);
  CHECK(blocked.through("compete").share([](const FoldedStack& stack) {
    return stack.has_in_order({"compete", "[waiting for the GIL]"});
  }) > 0.95);
}

TEST_CASE("script frames: an unknown version gives the native stack and a reason") {
  const TempDir folder;
  must(fmt::format("sed 's|By: PHP/.|By: PHP/6|' {} >php && chmod +x php", debian("php-cli", "php")), folder.path());
  const Recorded recorded = record(folder, "-- ./php -n -r 'for ($i = 0; $i < 3e7; ++$i);'");
  CHECK(recorded.stacks.through("{main}").count() == 0);
  const std::uint64_t in_loop = recorded.stacks.through("execute_ex").count();
  CHECK(in_loop > 20);
  REQUIRE(recorded.report["scripts"].Size() == 1);
  CHECK(recorded.report["scripts"][0]["failed"]["unsupported version"].GetUint64() >= in_loop);
}

TEST_CASE("script frames: a frame that leads to no code gives the native stack and a reason") {
  const Recorded recorded = record(fmt::format("-- {} {}", conda("python=3.14"), script("broken_frame.py")));
  CHECK(recorded.stacks.through("spin").count() < 10);
  CHECK(recorded.stacks.through("_PyEval_EvalFrameDefault").count() > 200);
  CHECK(recorded.report["scripts"][0]["failed"]["inconsistent frames"].GetUint64() > 200);
}

}  // namespace
}  // namespace skewless::test::script_frames_test
