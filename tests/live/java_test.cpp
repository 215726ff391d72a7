#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <set>
#include <sstream>

#include "read/profile/load.h"
#include "support/cgroup.h"
#include "support/json_rows.h"
#include "support/recorder.h"

namespace skewless::test::java_test {
namespace {

std::string source(const std::string& name) { return source_path("tests/workloads/scripts/" + name); }

// The home of Debian's JDK, or of conda-forge's.
std::string jdk(int version) {
  if (version == 8) return need("--conda openjdk=8");
  if (version != 17) return need(fmt::format("--conda openjdk={}", version)) + "/lib/jvm";
  need("default-jdk-headless");
  return "/usr/lib/jvm/default-java";
}

// Holds the workloads' classes and their library.
const std::string& classes() {
  static const TempDir folder;
  static const std::string path = [] {
    must(fmt::format("{}/bin/javac -J-XX:TieredStopAtLevel=1 -encoding UTF-8 -source 8 -target 8 -d . {}/*.java",
                     jdk(17), source("")),
         folder.path());
    must(
        fmt::format("gcc -O2 -fomit-frame-pointer -shared -fPIC -I{0}/include -I{0}/include/linux {1} -o calls_back.so",
                    jdk(17), source("java_calls_back.c")),
        folder.path());
    return folder.path();
  }();
  return path;
}

// Only Debian's unstable suite has those after 25, and they need its C library.
std::string java(int version) {
  if (version <= 25) return fmt::format("{}/bin/java -cp {}", jdk(version), classes());
  std::string root =
      must(fmt::format("{} amd64/sid openjdk-{}-jre-headless", source_path("tools/unpack-debian"), version));
  root.pop_back();
  return fmt::format(
      R"(unshare --mount sh -c 'mount --bind {0}{1} {1} && exec "$@"' sh {0}/usr/lib/jvm/java-{2}-openjdk-amd64/bin/java -cp {3})",
      root, "/usr/lib/x86_64-linux-gnu", version, classes());
}

struct Method {
  std::string name;  // with its class, without its parameters
  std::string file;
  std::uint32_t line;
};

// Calls `visit` with the Java frames of each stack, root first.
void for_each_stack(const TempDir& folder,
                    const std::function<void(const std::vector<Method>&, bool complete, std::uint64_t)>& visit) {
  const std::string path = folder / "profile.skl";
  const Fd file = profile::open_recording(path);
  const profile::Profile profile = profile::load(file.get(), path, {.filters = {.frames = profile::Frames::script}});
  for (const profile::Tally& tally : profile.tallies) {
    std::vector<Method> methods;
    bool complete = true;
    for (profile::StackId stack = tally.stack; stack != 0; stack = profile.stacks[stack].caller) {
      const profile::SourceLine& line = profile.locations[profile.stacks[stack].location].lines.front();
      const profile::Function& function = profile.functions[line.function];
      complete = complete && !function.name.starts_with("[incomplete");
      if (!function.is_label())
        methods.push_back({function.name.substr(0, function.name.find('(')), profile.files[line.file], line.line});
    }
    std::ranges::reverse(methods);
    visit(methods, complete, tally.periods);
  }
}

// As KnownPoints.java prints them.
std::map<std::string, std::uint64_t> callers_of_spin(const TempDir& folder) {
  std::map<std::string, std::uint64_t> seen;
  for_each_stack(folder, [&](const std::vector<Method>& methods, bool complete, std::uint64_t count) {
    const auto spin = std::ranges::find(methods, "KnownPoints.spin", &Method::name);
    if (spin == methods.end() || !complete) return;
    std::string callers;
    for (auto method = methods.begin(); method + 1 < spin; ++method)
      callers += fmt::format("{}{}|{}|{}", callers.empty() ? "" : ";", method->name,
                             method->file.substr(method->file.rfind('/') + 1), method->line);
    seen[callers] += count;
  });
  return seen;
}

void check_known_points(int version, const std::string& flags = "", const std::string& prefix = "") {
  INFO("Java ", version, " ", flags);
  const TempDir folder;
  const Recorded recorded = record(
      folder,
      fmt::format("-- {} {} {} -Xbatch -XX:+UnlockDiagnosticVMOptions -XX:+ShowHiddenFrames -Dfile.encoding=UTF-8 "
                  "-Dstdout.encoding=UTF-8 -XX:CompileCommand=quiet "
                  "-XX:CompileCommand=dontinline,KnownPoints::point KnownPoints {}/calls_back.so",
                  prefix, java(version), flags, classes()));
  std::map<std::string, std::uint64_t> seen = callers_of_spin(folder);
  std::istringstream lines(recorded.outcome.out);
  int points = 0;
  for (std::string trace; std::getline(lines, trace); ++points) {
    // Each point has about 40 samples.
    CHECK_MESSAGE(seen[trace] >= 15, trace.substr(0, 2000));
    seen.erase(trace);
  }
  CHECK(points == 21);
  for (const auto& [callers, count] : seen) FAIL_CHECK(count, " samples have no trace: ", callers.substr(0, 2000));

  CHECK_MESSAGE(recorded.stacks.through("KnownPoints.spin()").share_complete() >= 0.98, recorded.stacks.text());
  CHECK(recorded.stacks.through("KnownPoints.middle(int, java.lang.String, long[][])").count() > 0);
  const Stacks callback = recorded.stacks.through("KnownPoints.atCallback()").through("KnownPoints.spin()");
  CHECK_MESSAGE(callback.share([](const FoldedStack& stack) {
    return stack.has_in_order(
        {"KnownPoints.callsBack()", "Java_KnownPoints_callsBack", "library_calls_back", "KnownPoints.atCallback()"});
  }) >= 0.98,
                callback.text());
  const Stacks native(must("skewless export profile.skl -o - --format folded --frames native", folder.path()));
  CHECK(native.through("KnownPoints.spin()").count() == 0);
  CHECK(native.through("library_calls_back").count() >= 45);
}

TEST_CASE("Java: Debian's has the stacks of its own traces, in every tier and in namespaces of its own") {
  check_known_points(17, "", "unshare --mount --pid --fork --mount-proc");
}

TEST_CASE("Java: the newest has the stacks of its own traces, in every tier") { check_known_points(25); }

TEST_CASE("Java: other versions and settings have the stacks of their own traces" * doctest::test_suite("full")) {
  for (const int version : {8, 11, 21, 22, 23, 24, 26}) check_known_points(version);
  for (const char* flags : {"-Xint", "-XX:-TieredCompilation", "-XX:+PreserveFramePointer", "-XX:+UseZGC",
                            "-XX:+UseShenandoahGC", "-XX:+UseParallelGC -Xshare:off"})
    for (const int version : {17, 25}) check_known_points(version, flags);
}

// `interpreted` has the numbers of the steps that are never compiled.
void check_short_calls(int version, const std::string& flags, std::string_view interpreted) {
  INFO("Java ", version, " ", flags, ", interpreting steps ", interpreted);
  std::string commands = "-XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,*::step*'";
  for (const char step : interpreted) commands += fmt::format(" '-XX:CompileCommand=exclude,*::step{}'", step);
  const TempDir folder;
  const Recorded recorded =
      record(folder, fmt::format("-F 4999 -- {} -XX:+UseG1GC {} {} ShortCalls 500", java(version), flags, commands));
  std::uint64_t right = 0, truncated = 0, wrong = 0;
  for_each_stack(folder, [&](const std::vector<Method>& methods, bool complete, std::uint64_t count) {
    std::string steps;
    for (const Method& method : methods)
      if (method.name.starts_with("ShortCalls") && method.name.find(".step") != std::string::npos)
        steps += method.name.back();
    if (!complete) {
      truncated += count;
    } else if (!std::string_view("1234567").starts_with(steps) ||
               (!steps.empty() && methods.front().name != "ShortCalls.main")) {
      wrong += count;
      MESSAGE(count, " samples have the steps ", steps);
    } else if (!steps.empty()) {
      right += count;
    }
  });
  CHECK(right > 500);
  CHECK(wrong == 0);
  CHECK_MESSAGE(truncated <= right / 50,
                recorded.stacks.where([](const FoldedStack& s) { return !s.is_complete(); }).text());
}

void check_short_calls(int version) {
  check_short_calls(version, "", "");
  check_short_calls(version, "-XX:TieredStopAtLevel=1", "246");
  check_short_calls(version, "-XX:-TieredCompilation", "1357");
}

TEST_CASE("Java: a sample between two methods has the right callers") { check_short_calls(17); }

TEST_CASE("Java: a sample between two methods has the right callers in other versions" * doctest::test_suite("full")) {
  for (const int version : {8, 11, 21, 25, 26}) check_short_calls(version);
}

// While the collector is stopped, the samples that it must finish grow old. -p leaves it none to finish.
void check_unloading(int version, bool stop_collector = false, const std::string& options = "-XX:+UseSerialGC") {
  INFO("Java ", version, " ", options);
  const TempDir folder;
  const TestCgroup cgroup;
  const Background program(fmt::format("echo $$ >{}/cgroup.procs; exec {} -Xbatch -Xmx32m {} Unloading", cgroup.path(),
                                       java(version), options));
  wait_until([&] { return !program.out().empty(); });
  const std::string target = stop_collector ? "--cgroup " + cgroup.path() : fmt::format("-p {}", program.pid());
  if (stop_collector) program.signal(SIGSTOP);
  BackgroundRecord recorder(folder, "--buffer-size 64M " + target);
  if (stop_collector) recorder.signal(SIGSTOP);
  program.signal(SIGCONT);
  let_run(program.pid(), 1);
  recorder.signal(SIGCONT);
  let_run(program.pid(), 1);
  recorder.signal(SIGINT);
  REQUIRE(recorder.wait().status == 0);

  std::set<std::string> classes_seen;
  for_each_stack(folder, [&](const std::vector<Method>& methods, bool complete, std::uint64_t) {
    constexpr std::string_view kMade = "Unloading$Made";
    if (!complete || methods.size() < 3 || !methods[2].name.starts_with(kMade)) return;
    const std::string number = methods[2].name.substr(kMade.size(), 5), made = fmt::format("{}{}.", kMade, number);
    const std::array expected{made + "run", made + "caller" + number, made + "callee" + number};
    CHECK(methods[1].name == std::string(number.back() % 2 == 0 ? "Unloading.even" : "Unloading.odd"));
    for (std::size_t i = 2; i < std::min<std::size_t>(methods.size(), 5); ++i)
      CHECK(methods[i].name == expected[i - 2]);
    classes_seen.insert(number);
  });
  CHECK(classes_seen.size() > 10);
  if (stop_collector)
    CHECK(open_recording(folder / "profile.skl").report["scripts"][0]["failed"].HasMember("compiled code was gone"));
}

TEST_CASE("Java: in an attached process, a class that takes the place of an unloaded one has its own names") {
  check_unloading(17);
}

TEST_CASE("Java: a sample that is finished late is not named after the classes of that time") {
  check_unloading(17, true);
}

TEST_CASE("Java: nor is it where the JVM does not count the classes that it unloads") {
  check_unloading(17, true, "-XX:+UseSerialGC -XX:-UsePerfData");
}

TEST_CASE("Java: classes have their own names in other versions" * doctest::test_suite("full")) {
  for (const int version : {11, 21, 25}) check_unloading(version);
  for (const std::string collector : {"G1", "Z", "Shenandoah"})
    check_unloading(17, true, "-XX:-UsePerfData -XX:+Use" + collector + "GC");
}

TEST_CASE("Java: a thread that was asleep before the capture has its frames") {
  const Background program(fmt::format("exec {} Threads sleep", java(17)));
  wait_until([&] { return !program.out().empty(); });
  const Stacks blocked = record(fmt::format("--off-cpu -d 0.3 -p {}", program.pid())).stacks.through("[blocked]");
  const Stacks asleep = blocked.through("Threads.nap()");
  CHECK_MESSAGE(asleep.count() > 200, blocked.text());
  CHECK(asleep.share_with({"Threads.main(java.lang.String[])", "Threads.nap()"}) == 1);
  CHECK(asleep.share_complete() == 1);
}

TEST_CASE("Java: a virtual thread's stack is complete, or says that its callers are on the heap") {
  const Recorded recorded = record(fmt::format("-- {} Threads virtual", java(25)));
  const Stacks fresh = recorded.stacks.through("Threads.beforeYield()");
  CHECK_MESSAGE(fresh.count() > 100, recorded.stacks.text());
  CHECK_MESSAGE(fresh.share_complete() >= 0.95, fresh.text());
  const Stacks resumed = recorded.stacks.through("Threads.afterYield()");
  CHECK(resumed.count() > 100);
  CHECK_MESSAGE(resumed.share([](const FoldedStack& stack) {
    return !stack.is_complete() || stack.has("Threads.onVirtualThread()");
  }) == 1,
                resumed.text());
  CHECK(recorded.report["scripts"][0]["failed"]["a virtual thread's callers are on the heap"].GetUint64() > 100);
}

TEST_CASE("Java: a wait for a monitor is the method's that is synchronized, in every tier") {
  for (const char* flags : {"-Xint", "-Xcomp -XX:TieredStopAtLevel=1", "-Xcomp -XX:-TieredCompilation"}) {
    const Recorded recorded = record(
        fmt::format("--off-cpu -- {} {} -XX:CompileCommand=quiet -XX:CompileCommand=compileonly,Monitors::* Monitors",
                    java(17), flags));
    INFO(std::string(flags), recorded.stacks.text());
    const rapidjson::Value& in_block = site(recorded.report, "Monitors.inBlock()", "lock");
    // The interpreter moves on to the next bytecode before it locks, as a thread dump shows too.
    CHECK(in_block["line"].GetInt() == (holds(flags, "-Xint") ? 9 : 8));
    CHECK(in_block["seconds"].GetDouble() > 0.1);
    CHECK(site(recorded.report, "Monitors.inMethod()", "lock")["seconds"].GetDouble() > 0.1);
  }
}

TEST_CASE("Java: an untested version has the stacks of its own traces, and is said to be that" *
          doctest::test_suite("full")) {
  check_known_points(27);
  const Recorded recorded = record(fmt::format("-- {} ShortCalls 100", java(27)));
  CHECK_MESSAGE(holds(recorded.outcome.err, "Java 27 (untested): "), recorded.outcome.err);
}

TEST_CASE("Java: a build that cannot be read gives the native stack, a reason and a remedy") {
  const TempDir folder;
  must(fmt::format(
           "mkdir other && cp -rsL {0}/bin {0}/lib {0}/conf other 2>/dev/null; cd other && "
           "rm bin/java lib/libjli.so lib/server/libjvm.so && cp {0}/bin/java bin && cp {0}/lib/libjli.so lib && "
           "sed s/_orig_pc_offset/_orig_pc_offse_/g {0}/lib/server/libjvm.so >lib/server/libjvm.so",
           jdk(17)),
       folder.path());
  const Recorded recorded =
      record(folder, fmt::format("-- other/bin/java -XX:+PreserveFramePointer -cp {} ShortCalls 500", classes()));
  CHECK(recorded.stacks.through("ShortCalls.step1(int)").count() == 0);
  CHECK(recorded.stacks.share_complete() > 0.8);
  REQUIRE(recorded.report["scripts"].Size() == 1);
  CHECK(recorded.report["scripts"][0]["failed"]["unsupported version"].GetUint64() > 300);
  CHECK_MESSAGE(recorded.outcome.err.find("-XX:+PreserveFramePointer") != std::string::npos, recorded.outcome.err);
}

}  // namespace
}  // namespace skewless::test::java_test
