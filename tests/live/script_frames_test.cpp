#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <sstream>

#include "core/elf/find_symbol.h"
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

// A command from another release of Debian, run with that release's libraries.
std::string debian_of(const std::string& suite, const std::string& packages, const std::string& command) {
  std::string root = must(fmt::format("{} amd64/{} {}", source_path("tools/unpack-debian"), suite, packages));
  root.pop_back();
  return fmt::format(
      "env RUBYLIB={0}/lib/ruby/3.3.0:{1}/ruby/3.3.0 {1}/ld-linux-x86-64.so.2 --library-path {1} {0}/bin/{2}",
      root + "/usr", root + "/usr/lib/x86_64-linux-gnu", command);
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
      const std::string place = source.starts_with("<internal:") ? "|0" : fmt::format("{}|{}", source, line.line);
      if (in_spin && !function.is_label())
        callers = fmt::format("{}|{}{}{}", function.name, place, callers.empty() ? "" : ";", callers);
      in_spin = in_spin || function.name == "spin" || function.name == "Object#spin";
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

// The fiber, the Ractor and the threads have stacks of their own.
Recorded check_ruby(const std::string& command) {
  const TempDir folder;
  Recorded recorded = check_known_points(folder, command, "rb");
  const Stacks stacks = exported(folder, "--frames mixed");
  for (const char* point : {"Object#at_fiber", "Object#at_ractor", "Object#at_thread"})
    CHECK_MESSAGE(stacks.through(point).share_complete() == 1, command, stacks.through(point).text());
  const Stacks sorting = stacks.through("Object#at_sort_key");
  CHECK_MESSAGE(sorting.share([](const FoldedStack& stack) {
    return stack.has_in_order({"Object#main", "Enumerable#sort_by", "block in Object#main", "Object#at_sort_key"}) &&
           (!stack.has("rb_ary_each") || stack.has_in_order({"Array#each", "rb_ary_each", "block in Object#main"}));
  }) == 1,
                command, sorting.text());
  recorded.stacks = stacks;
  return recorded;
}

void check_php(const std::string& command) {
  const TempDir folder;
  check_known_points(folder, command, "php");
  const Stacks sorting = exported(folder, "--frames mixed").through("at_sort_key");
  CHECK_MESSAGE(sorting.share([](const FoldedStack& stack) {
    return stack.is_complete() && stack.has_in_order({"main", "usort", "zend_insert_sort", "at_sort_key"});
  }) == 1,
                command, sorting.text());
}

TEST_CASE("script frames: Debian's Ruby has the stacks of its own backtraces") {
  CHECK(check_ruby(debian("ruby", "ruby")).stacks.through("Object#at_sort_key").through("rb_ary_each").count() > 0);
}

TEST_CASE("script frames: so has Ruby with YJIT and a preloaded jemalloc") {
  need("libjemalloc2");
  check_ruby("env LD_PRELOAD=libjemalloc.so.2 " + debian("ruby", "ruby") + " --yjit --yjit-call-threshold=1");
}

TEST_CASE("script frames: Debian's PHP has the stacks of its own backtraces") { check_php(debian("php-cli", "php")); }

const std::string kOpcacheJit =
    " -d opcache.enable_cli=1 -d opcache.file_update_protection=0 -d opcache.jit_buffer_size=16M -d opcache.jit=";

// In each workload `rank` is called by a native sort, and gives three quarters of its work to `heavy`.
void check_compiled(const std::string& command, const std::string& extension, const std::string& sort) {
  INFO(command);
  const TempDir folder;
  const Recorded recorded = record(folder, fmt::format("-- {} {}", command, script("compiled." + extension)));
  const std::string scope = extension == "rb" ? "Object#" : "", rank = scope + "rank";
  const Stacks stacks = exported(folder, "--frames mixed"), in_rank = stacks.through(rank);
  INFO(stacks.text(), recorded.outcome.err);
  CHECK(stacks.share_complete() >= 0.99);
  CHECK(stacks.through("[jit]").count() <= stacks.count() / 100);
  CHECK(!holds(recorded.outcome.err, "--jit"));
  CHECK(in_rank.count() > 200);
  CHECK(in_rank.share([&](const FoldedStack& stack) {
    return stack.has_in_order({scope + "outer", sort, rank});
  }) >= 0.99);
  const auto share_of = [&](const std::string& callee) {
    return in_rank.share([&](const FoldedStack& stack) { return stack.has_exactly({rank, scope + callee}); });
  };
  CHECK(share_of("heavy") + share_of("light") > 0.95);
  CHECK(std::abs(share_of("heavy") - 0.75) < 0.12);
}

TEST_CASE("script frames: time in compiled code goes to the script's function, in true order") {
  check_compiled(debian("ruby", "ruby") + " --yjit", "rb", "Enumerable#sort_by");
  check_compiled(debian("php-cli", "php") + kOpcacheJit + "tracing", "php", "zend_insert_sort");
  check_compiled("env PYTHON_JIT=1 " + conda("python=3.14"), "py", "builtin_sorted");
}

TEST_CASE("script frames: a helper that YJIT's code calls is not given the line of an earlier call" *
          doctest::test_suite("full")) {
  const TempDir folder;
  spit(folder / "y.rb",
       "def run(n)\n  i = s = 0\n  (s = (s * 31 + i) % 1000003; i += 1) while i < n\nend\n5000.times { run(9000) }\n");
  const std::string summary =
      record(folder, fmt::format("-- {} --yjit {}", conda("ruby=3.4"), folder / "y.rb")).outcome.err;
  CHECK_MESSAGE(holds(summary, " from y.rb:1 "), summary);
}

TEST_CASE("script frames: the threads of a Ruby that was running are complete from the first sample") {
  const Background program(
      fmt::format("exec {} --yjit -e 'def spin = loop {{ 9.times {{}} }}; Thread.new {{ sleep 0.1; $stdout.syswrite(1) "
                  "}}; Thread.new {{ spin }}.join'",
                  debian("ruby", "ruby")));
  wait_until([&] { return !program.out().empty(); });
  const TempDir folder;
  BackgroundRecord recorder(folder, fmt::format("-p {}", program.pid()));
  let_run(program.pid(), 0.3);
  recorder.signal(SIGINT);
  REQUIRE(recorder.wait().status == 0);
  const Stacks stacks = open_recording(folder / "profile.skl").stacks.through("Object#spin");
  CHECK_MESSAGE(stacks.share_complete() >= 0.99, stacks.text());
}

TEST_CASE("script frames: PHP's compiled regular expressions have their callers") {
  const Recorded recorded = record(fmt::format(
      R"(-- {} -r '$text = str_repeat("ab cd ", 2000); for ($i = 0; $i < 8000; ++$i) preg_match("/(\w+) (x|y)\d?/", $text . "x");
      for ($i = 0; $i < 2000; ++$i) preg_match("/(\w+) (\w+)+[xy]\d/", $text);')",
      debian("php-cli", "php")));
  INFO(recorded.stacks.text());
  CHECK(recorded.stacks.through("preg_match").count() > 50);
  CHECK(recorded.stacks.share_complete() >= 0.99);
  CHECK(!holds(recorded.outcome.err, "--jit"));
}

TEST_CASE("script frames: every other compiler" * doctest::test_suite("full")) {
  for (const char* spec : {"ruby=3.3", "ruby=3.4", "ruby=4.0"}) {
    check_ruby(conda(spec) + " --yjit --yjit-call-threshold=1");
    check_compiled(conda(spec) + " --yjit", "rb", "Enumerable#sort_by");
  }
  for (const std::string& php :
       {debian("php-cli", "php"), conda("php=8.1") + " -d zend_extension=opcache", conda("php=8.5")}) {
    for (const char* mode : {"tracing", "function"}) {
      check_php(php + kOpcacheJit + mode);
      check_compiled(php + kOpcacheJit + mode, "php", "zend_insert_sort");
    }
  }
  for (const char* spec : {"python=3.14", "python=3.15"}) check_python("env PYTHON_JIT=1 " + conda(spec));
  check_compiled("env PYTHON_JIT=1 " + conda("python=3.15"), "py", "builtin_sorted");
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
  for (const char* version :
       {"=3.9", "=3.10", "=3.11", "=3.12", "=3.13", "=3.15", "-freethreading=3.13", "-freethreading=3.14"})
    check_python(conda(std::string("python") + version));
}

TEST_CASE("script frames: every other Ruby" * doctest::test_suite("full")) {
  for (const char* spec : {"ruby=3.2", "ruby=3.3", "ruby=3.4", "ruby=4.0"}) check_ruby(conda(spec));
  for (const char* spec : {"ruby=3.3", "ruby=3.4", "ruby=4.0"}) check_ruby("env RUBY_MN_THREADS=1 " + conda(spec));
}

TEST_CASE("script frames: a stripped Ruby that exports no loop has them in order" * doctest::test_suite("full")) {
  const TempDir folder;
  const std::string prefix = need("--conda ruby=3.4");
  must(fmt::format("strip -o libruby.so.3.4 {}/lib/libruby.so", prefix), folder.path());
  const std::string ruby = fmt::format("env LD_PRELOAD={} {}/bin/ruby", folder / "libruby.so.3.4", prefix);
  CHECK(check_ruby(ruby).stacks.through("sort_by_i").count() == 0);
  check_ruby(ruby + " --yjit --yjit-call-threshold=1");
  check_compiled(ruby + " --yjit", "rb", "Enumerable#sort_by");
}

TEST_CASE("script frames: Debian 13's Ruby and PHP" * doctest::test_suite("full")) {
  check_ruby(debian_of("trixie", "ruby3.3 php8.4-cli", "ruby3.3 --disable-gems"));
  const std::string php = debian_of("trixie", "ruby3.3 php8.4-cli", "php8.4 -n");
  check_php(php);
  const std::string root = php.substr(php.rfind(" /") + 1, php.rfind("/bin/") - php.rfind(" /") - 1);
  check_compiled(fmt::format("{} -d zend_extension={}/lib/php/20240924/opcache.so{}tracing", php, root, kOpcacheJit),
                 "php", "zend_insert_sort");
}

// Debian builds it so from 3.14, and strips it. Its function _PyEval_EvalFrameDefault is inlined into some callers.
TEST_CASE("script frames: a tail-call interpreter has them in order" * doctest::test_suite("full")) {
  const TempDir folder;
  check_known_points(folder, debian_of("sid", "python3.15", "python3.15"), "py");
  const Stacks callback = exported(folder, "--frames mixed").through("at_callback");
  CHECK_MESSAGE(callback.share([](const FoldedStack& stack) {
    return stack.has_in_order({"<module>", "main", "ffi_call", "qsort_r", "at_callback", "spin"});
  }) == 1,
                callback.text());
}

TEST_CASE("script frames: every other PHP" * doctest::test_suite("full")) {
  for (const char* spec : {"php=7.4", "php=8.0", "php=8.1", "php=8.5"}) check_php(conda(spec));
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

TEST_CASE("script frames: a subinterpreter's stand on those of its caller") {
  const TempDir folder;
  spit(folder / "sub.py", R"(import time
from concurrent import interpreters
def enter():
    while time.process_time() < 0.2: pass
    interpreters.create().exec('import time\ndef inside():\n while time.process_time() < 0.7: pass\ninside()')
enter()
)");
  const Stacks stacks = record(folder, fmt::format("-- {} sub.py", conda("python=3.14"))).stacks;
  INFO(stacks.text());
  CHECK(stacks.through("inside").count() > stacks.count() / 3);
  CHECK(stacks.through("inside").share([](const FoldedStack& stack) {
    return stack.has_in_order({"enter", "inside"});
  }) == 1);
}

TEST_CASE("script frames: a greenlet's stand above the native frames that started it") {
  need("python3-greenlet");
  const TempDir folder;
  spit(folder / "green.py",
       "import greenlet\ndef spin():\n for i in range(20_000_000): pass\ngreenlet.greenlet(spin).switch()\n");
  const Stacks stacks = record(folder, fmt::format("-- {} green.py", debian("python3", "python3"))).stacks;
  const Json report = parse_json(must("skewless report --json", folder.path()));
  CHECK_MESSAGE(text(report["functions"][0]["name"]) == "spin", stacks.text());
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

// Gives a copy of that Python which says that it is 3.99.
std::string python_of_the_future(const TempDir& folder, const std::string& spec) {
  const std::string python = conda(spec);
  std::string bytes = slurp(python);
  const std::optional<elf::ElfFile> file = elf::ElfFile::from_memory(bytes);
  bytes.at(file.value().to_offset(elf::find_exported(file.value(), "Py_Version").value().st_value).value() + 2) = 99;
  spit(folder / "python", bytes);
  must("chmod +x python", folder.path());
  return fmt::format("env PYTHONHOME={0} LD_LIBRARY_PATH={0}/lib {1}", python.substr(0, python.rfind("/bin/")),
                     folder / "python");
}

void check_unknown_python(const std::string& spec) {
  const TempDir folder;
  check_known_points(folder, python_of_the_future(folder, spec), "py");
  CHECK(holds(must("skewless report profile.skl", folder.path()), "(untested)"));
}

TEST_CASE("script frames: a Python that is newer than ours is read by its own offsets, and said to be untested") {
  check_unknown_python("python=3.14");
}

TEST_CASE("script frames: so it is with each form of that table" * doctest::test_suite("full")) {
  for (const char* spec : {"python=3.13", "python=3.15", "python-freethreading=3.14"}) check_unknown_python(spec);
}

TEST_CASE("script frames: a frame that leads to no code gives the native stack and a reason") {
  const Recorded recorded = record(fmt::format("-- {} {}", conda("python=3.14"), script("broken_frame.py")));
  CHECK(recorded.stacks.through("spin").count() < 10);
  CHECK(recorded.stacks.through("_PyEval_EvalFrameDefault").count() > 200);
  CHECK(recorded.report["scripts"][0]["failed"]["inconsistent frames"].GetUint64() > 200);
}

}  // namespace
}  // namespace skewless::test::script_frames_test
