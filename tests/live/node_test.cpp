#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <regex>
#include <sstream>

#include "core/elf/find_symbol.h"
#include "read/profile/load.h"
#include "support/json_rows.h"
#include "support/recorder.h"

namespace skewless::test::node_test {
namespace {

std::string script(const std::string& name) { return source_path("tests/workloads/scripts/" + name); }

std::string system_node() {
  need("nodejs");
  return "/usr/bin/node";
}

std::string conda_node(int version) { return need(fmt::format("--conda nodejs={}", version)) + "/bin/node"; }

// Debian's own, even where another has taken its package's name. It loads some of its scripts from /usr/share.
std::string debian_node() {
  std::string root = must(source_path("tools/unpack-debian") + " amd64 nodejs");
  root.pop_back();
  return fmt::format(R"(unshare --mount sh -c 'mount --bind {0}/usr/share /usr/share && )"
                     R"(LD_LIBRARY_PATH={0}/usr/lib/x86_64-linux-gnu exec {0}/usr/bin/node "$@"' node)",
                     root);
}

// A stack trace gives a function's `name` property, which Node sets for some of its own.
std::string without_names_in_node(const std::string& frames) {
  static const std::regex name(R"([^;|]*\|node:)");
  return std::regex_replace(frames, name, "|node:");
}

// Calls `visit` with the JavaScript frames of each stack, leaf first, as "function|file|line".
void for_each_stack(const std::string& path,
                    const std::function<void(const std::vector<std::string>&, std::uint64_t)>& visit) {
  const Fd file = profile::open_recording(path);
  const profile::Profile profile = profile::load(file.get(), path, {.filters = {.frames = profile::Frames::script}});
  for (const profile::Tally& tally : profile.tallies) {
    std::vector<std::string> frames;
    for (profile::StackId stack = tally.stack; stack != 0; stack = profile.stacks[stack].caller) {
      const profile::SourceLine& line = profile.locations[profile.stacks[stack].location].lines.front();
      const profile::Function& function = profile.functions[line.function];
      if (!function.is_label())
        frames.push_back(fmt::format("{}|{}|{}", function.name, profile.files[line.file], line.line));
    }
    visit(frames, tally.periods);
  }
}

std::map<std::string, std::uint64_t> callers_of_spin(const std::string& path) {
  std::map<std::string, std::uint64_t> seen, normalized;
  for_each_stack(path, [&](const std::vector<std::string>& frames, std::uint64_t count) {
    auto frame = std::ranges::find_if(frames, [](const std::string& text) { return text.starts_with("spin|"); });
    if (frame == frames.end()) return;
    std::string callers;
    while (++frame != frames.end()) callers.insert(0, *frame + (callers.empty() ? "" : ";"));
    seen[callers] += count;
  });
  for (const auto& [callers, count] : seen) normalized[without_names_in_node(callers)] += count;
  return normalized;
}

void check_known_points(const std::string& node, const std::string& flags = "") {
  INFO(node, " ", flags);
  const TempDir folder;
  must(fmt::format("gcc -O2 -fomit-frame-pointer -shared -fPIC {} -o calls_back.node", script("calls_back.c")),
       folder.path());
  const Recorded recorded = record(folder, fmt::format("-- {} {} --allow-natives-syntax --expose-gc {} {}", node, flags,
                                                       script("known_points.js"), folder / "calls_back.node"));
  std::map<std::string, std::uint64_t> seen = callers_of_spin(folder / "profile.skl");
  std::istringstream lines(recorded.outcome.out);
  int points = 0;
  for (std::string trace; std::getline(lines, trace); ++points) {
    // Each point has about 60 samples.
    CHECK_MESSAGE(seen[without_names_in_node(trace)] >= 20, trace.substr(0, 2000));
    seen.erase(without_names_in_node(trace));
  }
  CHECK(points >= 25);
  for (const auto& [callers, count] : seen) FAIL_CHECK(count, " samples have no trace: ", callers.substr(0, 2000));

  CHECK_MESSAGE(recorded.stacks.through("spin").share_complete() >= 0.99, recorded.stacks.text());
  const Stacks callback = recorded.stacks.through("atCallback");
  CHECK_MESSAGE(callback.share([](const FoldedStack& stack) {
    return stack.has_in_order({"_start", "main", "addon_calls_back", "napi_call_function", "atCallback"});
  }) == 1,
                callback.text());
  CHECK(callback.through("Builtins_InterpreterEntryTrampoline").count() == 0);
  const Stacks native(must("skewless export profile.skl -o - --format folded --frames native", folder.path()));
  CHECK(native.through("spin").count() == 0);
  CHECK(native.through("addon_calls_back").count() >= callback.count());
}

TEST_CASE("Node: the system's has the stacks of its own traces, in every tier") { check_known_points(system_node()); }

TEST_CASE("Node: the current LTS has the stacks of its own traces, in every tier") {
  check_known_points(conda_node(24));
}

TEST_CASE("Node: every other version has the stacks of its own traces" * doctest::test_suite("full")) {
  check_known_points(debian_node());
  for (const int version : {20, 22, 25, 26}) check_known_points(conda_node(version));
}

TEST_CASE("Node: its flags for perf change no stack" * doctest::test_suite("full")) {
  check_known_points(conda_node(24), "--interpreted-frames-native-stack");
}

enum class Naming : std::uint8_t { right, without_line, unnamed, wrong };

// Judges a frame of moving.js's process, which gives each function a caller of its own, and a line of its own.
Naming naming_of(const std::string& frame, const std::string& caller) {
  if (frame.starts_with("[unknown function]|")) return Naming::unnamed;
  if (holds(frame, "|node:")) return Naming::right;
  const std::string anonymous = "(anonymous)|" + script("moving.js") + "|", make = "make|" + script("moving.js") + "|";
  if (frame.starts_with(anonymous) || frame.starts_with(make)) return Naming::right;

  static const std::regex made(R"((.*)\|made(\d+)\.js\|(\d+))");
  std::smatch parts;
  if (!std::regex_match(frame, parts, made)) return Naming::wrong;
  const int number = std::stoi(parts[2]), line = std::stoi(parts[3]), first_line = number % 50 + 1;
  const auto judged = [&](bool has_its_caller, bool has_its_line) {
    if (!has_its_caller || (!has_its_line && line != 0)) return Naming::wrong;
    return line == 0 ? Naming::without_line : Naming::right;
  };
  const bool is_caller_unnamed = caller.starts_with("[unknown function]|");
  if (parts[1] == fmt::format("callee{}", number))
    return judged(caller.starts_with(fmt::format("caller{0}|made{0}.js|", number)), line == first_line);
  if (parts[1] == fmt::format("caller{}", number))
    return judged(caller.starts_with(anonymous) || is_caller_unnamed, line == first_line + 1);
  if (parts[1] == "(anonymous)") return judged(caller.starts_with(make) || is_caller_unnamed, line <= first_line + 1);
  return Naming::wrong;
}

void check_moving(const std::string& node) {
  INFO(node);
  const TempDir folder;
  const Background program(fmt::format("exec {} --expose-gc --compact-on-every-full-gc {}", node, script("moving.js")));
  wait_until([&] { return !program.out().empty(); });
  BackgroundRecord recorder(folder, fmt::format("-p {}", program.pid()));
  let_run(program.pid(), 2);
  recorder.signal(SIGINT);
  REQUIRE(recorder.wait().status == 0);

  std::map<Naming, std::uint64_t> samples;
  std::uint64_t in_callee = 0;
  for_each_stack(folder / "profile.skl", [&](const std::vector<std::string>& frames, std::uint64_t count) {
    Naming worst = Naming::right;
    for (std::size_t i = 0; i < frames.size(); ++i)
      worst = std::max(worst, naming_of(frames[i], i + 1 < frames.size() ? frames[i + 1] : ""));
    samples[worst] += count;
    if (worst == Naming::right && !frames.empty() && frames[0].starts_with("callee")) in_callee += count;
    if (worst >= Naming::unnamed) MESSAGE(count, " samples: ", fmt::format("{}", fmt::join(frames, " < ")));
  });
  MESSAGE(samples[Naming::right], " right, ", samples[Naming::without_line], " without a line");
  CHECK(in_callee > 100);
  CHECK(samples[Naming::unnamed] < in_callee / 20);
  CHECK(samples[Naming::wrong] == 0);
}

TEST_CASE("Node: an attached process has its names while the garbage collector moves and frees them") {
  check_moving(conda_node(24));
}

TEST_CASE("Node: every other version has its names while they are moved" * doctest::test_suite("full")) {
  check_moving(debian_node());
  for (const int version : {20, 22, 25, 26}) check_moving(conda_node(version));
}

void check_chain(const Stacks& stacks) {
  const Stacks hot = stacks.through("inner");
  CHECK_MESSAGE(hot.count() > stacks.count() / 2, stacks.text());
  CHECK_MESSAGE(hot.share_with({"outer", "middle", "inner"}) >= 0.98, hot.text());
}

TEST_CASE("Node: a child in namespaces of its own has its inlined functions") {
  check_chain(record(fmt::format("-- unshare --mount --pid --fork --mount-proc {} {}", system_node(),
                                 source_path("tests/workloads/naming/chain.js")))
                  .stacks);
}

TEST_CASE("Node: builtins that were copied, as they are from a deleted file, are named" * doctest::test_suite("full")) {
  const TempDir folder;
  const std::string prefix = need("--conda nodejs=22");
  must(fmt::format("cp {}/lib/libnode.so.* libnode.so", prefix), folder.path());
  spit(folder / "copied.js", R"(require('fs').unlinkSync('libnode.so');
    new (require('worker_threads').Worker)(`const values = Array.from({length: 1e4}, Math.random);
      function order(a, b) { return a - b; }
      while (process.cpuUsage().user < 1e6) values.slice().sort(order);`, {eval: true});)");
  const Background program(fmt::format("LD_PRELOAD=./libnode.so exec {}/bin/node -e \"process.once('SIGUSR2', () => "
                                       "require('./copied.js')); setTimeout(() => {{}}, 6e4); console.log()\"",
                                       prefix),
                           folder.path());
  wait_until([&] { return !program.out().empty(); });
  BackgroundRecord recorder(folder, fmt::format("-p {}", program.pid()));
  program.signal(SIGUSR2);
  let_run(program.pid(), 0.7);
  recorder.signal(SIGINT);
  REQUIRE(recorder.wait().status == 0);
  const Stacks sorting =
      Stacks(must("skewless export profile.skl -o - --format folded --frames mixed", folder.path())).through("order");
  CHECK_MESSAGE(sorting.share([](const FoldedStack& stack) { return stack.has("Builtins_ArrayTimSort"); }) > 0.9,
                sorting.text());
}

TEST_CASE("Node: a thread that was asleep before the capture has its frames") {
  const Background program(fmt::format(
      "exec {} -e 'function nap() {{ console.log(); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); }}"
      "function outer() {{ nap(); }} outer()'",
      system_node()));
  wait_until([&] {
    return slurp(fmt::format("/proc/{}/wchan", program.pid())).find("futex") != std::string::npos &&
           !program.out().empty();
  });
  const Stacks blocked = record(fmt::format("--off-cpu -d 0.3 -p {}", program.pid())).stacks.through("[blocked]");
  CHECK_MESSAGE(blocked.through("nap").count() > 200, blocked.text());
  CHECK(blocked.through("nap").share_with({"outer", "nap"}) == 1);
}

// Node 24, whose V8 claims to be another.
std::string node_claiming(const TempDir& folder, char major, char minor) {
  const std::string prefix = need("--conda nodejs=24");
  std::string image = must(fmt::format("cat {}/lib/libnode.so.*", prefix));
  const elf::ElfFile file = elf::ElfFile::from_memory(image).value();
  for (const auto& [name, value] : {std::pair("major", major), std::pair("minor", minor)}) {
    const auto symbol = elf::find_exported(file, fmt::format("_ZN2v88internal7Version6{}_E", name));
    image.at(file.to_offset(symbol.value().st_value).value()) = value;
  }
  // V8 compares that with the version of its snapshot.
  for (std::size_t at = 0; (at = image.find("13.6.233", at)) != std::string::npos;)
    image.replace(at, 4, fmt::format("{}.{}", +major, +minor));
  spit(folder / "libnode.so", image);
  return fmt::format("env LD_PRELOAD={} {}/bin/node", folder / "libnode.so", prefix);
}

TEST_CASE("Node: an untested version is read, and said to be that" * doctest::test_suite("full")) {
  const TempDir folder;
  const std::string chain = source_path("tests/workloads/naming/chain.js");
  const Recorded recorded = record(fmt::format("-- {} {}", node_claiming(folder, 13, 7), chain));
  check_chain(recorded.stacks);
  CHECK(text(recorded.report["scripts"][0]["runtime"]) == "Node with V8 13.7 (untested)");
  CHECK_MESSAGE(holds(recorded.outcome.err, "(untested): "), recorded.outcome.err);
}

TEST_CASE("Node: an untested version that is not as we assume has no wrong frames" * doctest::test_suite("full")) {
  const TempDir folder;
  const Recorded recorded =
      record(fmt::format("-- {} {}", node_claiming(folder, 14, 2), source_path("tests/workloads/naming/chain.js")));
  CHECK(recorded.report["scripts"][0]["complete"].GetUint64() <
        recorded.report["scripts"][0]["failed"]["inconsistent frames"].GetUint64());
  CHECK(recorded.stacks.through("inner").count() == 0);
}

TEST_CASE("Node: a build that cannot be read gives the native stack, a reason and a remedy") {
  const TempDir folder;
  const std::string prefix = need("--conda nodejs=24");
  must(fmt::format("sed 's/v8dbg_TaggedSize/v8dbg_TaggedSiz_/g' {}/lib/libnode.so.* >libnode.so", prefix),
       folder.path());
  const Recorded recorded = record(folder, fmt::format("-- env LD_PRELOAD=./libnode.so {}/bin/node {}", prefix,
                                                       source_path("tests/workloads/naming/chain.js")));
  CHECK(recorded.stacks.through("inner").count() == 0);
  CHECK(recorded.stacks.share_complete() > 0.9);
  REQUIRE(recorded.report["scripts"].Size() == 1);
  CHECK(recorded.report["scripts"][0]["failed"]["unsupported version"].GetUint64() > 500);
  CHECK_MESSAGE(recorded.outcome.err.find("--jit") != std::string::npos, recorded.outcome.err);
}

}  // namespace
}  // namespace skewless::test::node_test
