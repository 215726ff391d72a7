// Markers, from skewless/marker.h to the recording.
#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <map>

#include "core/base/files.h"
#include "core/recording/reader.h"
#include "support/json_rows.h"
#include "support/profiler_cli.h"
#include "support/recorded.h"

namespace skewless::test::marker_test {
namespace {

Counts counts(const Recorded& recorded) {
  Counts found = counts_by(recorded.report["markers"], "name", "count");
  if (recorded.report["lost"].HasMember("marker_sources"))
    found["missed"] = recorded.report["lost"]["marker_sources"].GetUint64();
  if (const std::uint64_t lost = recorded.report["markers_lost"].GetUint64()) found["lost"] = lost;
  return found;
}

struct Marking {
  TempDir directory;

  Recorded record(const std::string& arguments) const { return test::record(directory, arguments); }
  Counts counts_in(const std::string& file) const { return counts(open_recording(directory / file)); }
  void await(const std::string& file) const {
    wait_until([&] { return std::filesystem::exists(directory / file); });
  }
  void run_a_round() const {
    spit(directory / "go", "");
    await("done");
    std::filesystem::remove(directory / "done");
  }

  // The markers that profiler-cli lists on the thread whose id ends their name.
  Counts listed() const {
    must("skewless export profile.skl -o profile.json", directory.path());
    const ProfilerCli cli(directory / "profile.json");
    const Json threads = cli.ask("thread list --limit 0");
    Counts found;
    for (const auto& thread : threads["threads"].GetArray()) {
      const Json markers = cli.ask("thread markers --thread " + text(thread["threadHandle"]));
      const std::string tid = thread["tid"].IsString() ? text(thread["tid"]) : std::to_string(thread["tid"].GetInt());
      for (const auto& type : markers["byType"].GetArray()) {
        std::string name = text(type["markerName"]);
        if (name.ends_with(" " + tid))
          found[name.substr(0, name.size() - tid.size()) + "TID"] = type["count"].GetUint64();
      }
    }
    return found;
  }
};

TEST_CASE_FIXTURE(Marking, "markers of 8 threads and a forked child are each on their own thread in profiler-cli") {
  CHECK(record("-- marking threads").report["markers_lost"].GetUint64() == 0);
  Counts expected{{"parent TID", 1000}, {"child TID", 1000}};
  for (int i = 0; i < 8; ++i) expected[fmt::format("worker{} TID", i)] = 1000;
  CHECK(listed() == expected);
}

TEST_CASE_FIXTURE(Marking,
                  "markers of short-lived threads in a nested PID namespace reach the threads of their names") {
  CHECK(record("-- unshare --pid --fork marking threads").report["markers_lost"].GetUint64() == 0);
  std::map<recording::ThreadId, std::string> names;
  std::vector<recording::Marker> markers;
  recording::read(open_regular(directory / "profile.skl").get(), "profile", [&](const recording::Record& each) {
    if (const auto* thread = std::get_if<recording::Thread>(&each)) names[thread->id] = thread->name;
    if (const auto* marker = std::get_if<recording::Marker>(&each)) markers.push_back(*marker);
  });
  CHECK(std::ranges::count_if(markers, [&](const auto& marker) {
          return marker.name.starts_with(names.at(marker.thread) + " ");
        }) == 10000);
}

TEST_CASE_FIXTURE(Marking,
                  "a marker keeps its category, text, duration and stack, and a long name is cut between characters") {
  record("-- marking kinds");
  std::multimap<std::string, recording::Marker> markers;
  std::vector<recording::Frame> frames(1);
  std::vector<recording::StackNode> nodes(1);
  std::map<std::pair<recording::ModuleId, std::uint64_t>, std::string> functions;
  recording::read(open_regular(directory / "profile.skl").get(), "profile", [&](const recording::Record& each) {
    std::visit(recording::Overloaded{[&](const recording::Marker& marker) { markers.emplace(marker.name, marker); },
                                     [&](const recording::Frame& frame) { frames.push_back(frame); },
                                     [&](const recording::StackNode& node) { nodes.push_back(node); },
                                     [&](const recording::Name& name) {
                                       functions[{name.module, name.offset}] = name.functions[0].function;
                                     },
                                     [](const auto&) {}},
               each);
  });
  REQUIRE(markers.size() == 7);
  CHECK(markers.find("instant")->second.category == "disk");
  CHECK(markers.find("instant")->second.text == "some text");
  CHECK(markers.rbegin()->first.size() == 254);
  for (const char* name : {"pair", "scope"}) {
    const auto begin = markers.lower_bound(name);
    CHECK(begin->second.phase == recording::MarkerPhase::begin);
    CHECK(std::next(begin)->second.phase == recording::MarkerPhase::end);
    CHECK(std::next(begin)->second.time - begin->second.time >= 20 * kMillisecond);
  }
  const recording::Marker& asked = markers.find("with stack")->second;
  std::string stack;
  for (recording::StackId id = asked.stack; id != 0; id = nodes[id].caller)
    stack += functions[{frames[nodes[id].frame].module, frames[nodes[id].frame].offset}] + " ";
  INFO(stack);
  CHECK(stack.starts_with("asks_for_stack calls_the_asker "));
  CHECK(stack.ends_with(" _start "));
  CHECK(asked.stack_end == SKL_END_COMPLETE);
}

TEST_CASE_FIXTURE(Marking, "no marker is missed from processes that live a millisecond, are killed or exec") {
  CHECK(counts(record("-- bash -c 'for i in {1..200}; do marking once; done; marking crash; marking exec'")) ==
        Counts{{"once", 201}, {"last words", 1}, {"before exec", 1}});
}

TEST_CASE_FIXTURE(Marking, "programs whose markers could not be reached in time are counted") {
  const Recorded recorded =
      record(fmt::format("-- sh -c 'marking once; env -i {} once; unshare --net marking once'", workload("marking")));
  // The third may have been found while it ran.
  CHECK(counts(recorded)["once"] + recorded.report["lost"]["marker_sources"].GetUint64() >= 3);
}

TEST_CASE_FIXTURE(Marking, "an interval that began before the window keeps its duration") {
  must("skewless record --every 0.2 -o p.skl -- marking long", directory.path());
  const Json last =
      parse_json(must("skewless report --json $(for p in $(ls -v p.*.skl); do skewless report $p | grep -q long$ && "
                      "echo $p; done | tail -1)",
                      directory.path()));
  CHECK(row_with(last["markers"], "name", "long")["max_us"].GetDouble() >= 600'000);
}

TEST_CASE_FIXTURE(Marking, "names that are written into one buffer in turn stay apart") {
  CHECK(counts(record("-- marking one-buffer")) == Counts{{"name 0", 1000}, {"name 1", 1000}, {"name 2", 1000}});
}

TEST_CASE_FIXTURE(Marking, "a million markers arrive from a process that any system call would kill") {
  CHECK(counts(record("-- marking seccomp")) == Counts{{"quiet", 1000000}});
  CHECK(run("ulimit -c 0; marking seccomp and-a-system-call").status == 128 + SIGSYS);
}

TEST_CASE_FIXTURE(Marking, "markers that do not fit while the collector is stopped are counted exactly") {
  Background recorder("exec skewless record -o profile.skl -- marking overflow", directory.path());
  wait_until([&] { return !recorder.out().empty(); });
  kill(recorder.pid(), SIGSTOP);
  run_a_round();
  kill(recorder.pid(), SIGCONT);
  REQUIRE(recorder.wait().status == 0);
  // 8,192 chunks with room for 7 markers of 1,024 bytes.
  CHECK(counts_in("profile.skl") == Counts{{"large", 57344}, {"lost", 100000 - 57344}});
}

TEST_CASE_FIXTURE(Marking, "a library that is loaded and unloaded keeps its markers and leaves no mapping") {
  const Recorded recorded = record("-- marking dlopen " + workload("libmarking.so"));
  CHECK(counts(recorded) == Counts{{"in library", 50}, {"in program", 50}});
  CHECK(recorded.outcome.out == "2\n");  // the program's own memory and beacon
}

TEST_CASE_FIXTURE(Marking, "an attached process has markers, beside a second profiler and after one was killed") {
  const Background target("exec marking wait", directory.path());
  wait_until([&] { return !target.out().empty(); });
  const auto attach = [&](const char* name) {
    return fmt::format("exec skewless record -p {0} -o {1}.skl --pid-file {1}.pid", target.pid(), name);
  };
  const Counts round{{"attached", 100}, {"forked", 10}};
  {
    Background killed(attach("killed"), directory.path());
    run_a_round();
    killed.signal(SIGKILL);
    killed.wait();
  }
  run_a_round();  // for nobody
  Background first(attach("first"), directory.path());
  await("first.pid");
  Background second(attach("second"), directory.path());
  await("second.pid");
  run_a_round();
  second.signal(SIGINT);
  REQUIRE(second.wait().status == 0);
  run_a_round();
  first.signal(SIGINT);
  REQUIRE(first.wait().status == 0);
  CHECK(counts_in("first.skl") == Counts{{"attached", 200}, {"forked", 20}});
  CHECK(counts_in("second.skl") == Counts{{"missed", 2}});  // the process and its child
  CHECK(must("skewless report second.skl", directory.path()).find("another skewless") != std::string::npos);
}

TEST_CASE_FIXTURE(Marking, "a process that began during a pause has markers in each later profile") {
  Background recorder("exec skewless record --paused -o p.skl --pid-file pid -- marking wait", directory.path());
  await("pid");
  wait_until([&] { return !recorder.out().empty(); });
  for (const char* file : {"p.1.skl", "p.2.skl"}) {
    kill(recorder.pid(), SIGUSR1);
    run_a_round();
    kill(recorder.pid(), SIGUSR2);
    await(file);
    CHECK(counts_in(file) == Counts{{"attached", 100}, {"forked", 10}});
  }
}

TEST_CASE_FIXTURE(Marking, "the chunks of ended threads are used again" * doctest::test_suite("full")) {
  CHECK(counts(record("-- marking short-threads")) == Counts{{"short", 10000}});
}

TEST_CASE_FIXTURE(Marking, "a marker in a signal handler arrives or is counted") {
  const Recorded recorded = record("-- marking signals");
  Counts found = counts(recorded);
  CHECK(found["m"] >= 200000);
  CHECK(found["m"] + found["lost"] == std::stoull(recorded.outcome.out));
}

TEST_CASE_FIXTURE(Marking,
                  "scribbled marker memory harms no other process's markers, and another's thread id is refused") {
  Counts found = counts(record("-- bash -c 'marking scribble; marking once'"));
  CHECK(found["once"] == 1);
  CHECK(found["lost"] > 0);
  CHECK(counts(record("-- marking another-id")) == Counts{{"lost", 5}});
}

TEST_CASE_FIXTURE(Marking, "a Firefox marker file is read, also once its process has ended") {
  for (const char* lingers_us : {"0", "400000"})
    CHECK(counts(record(fmt::format("-- marking firefox {}", lingers_us))) == Counts{{"two words", 2}, {"lost", 1}});
}

TEST_CASE_FIXTURE(Marking, "a program with markers runs under a file size limit, and they can be switched off") {
  CHECK(run("ulimit -f 1; marking threads").status == 0);
  CHECK(counts(test::record(directory, "-- marking once", "SKEWLESS_MARKERS=off")).empty());
}

TEST_CASE_FIXTURE(Marking, "the marker header is clean as C99 and C++11 under strict warnings") {
  spit(directory / "a.c",
       "#include <skewless/marker.h>\nvoid other(void);\nint main(void) {\n#ifdef __cplusplus\n"
       "SKEWLESS_SCOPE(\"s\"); SKEWLESS_SCOPE(\"t\", \"c\", \"x\");\n#endif\n"
       "skewless_begin(\"a\"); skewless_mark_with_stack(\"b\", \"c\", \"d\"); other(); skewless_end(\"a\"); return 0; "
       "}\n");
  spit(directory / "b.c",
       "#include <skewless/marker.h>\n#include <time.h>\n#include <unistd.h>\n"
       "void other(void);\nvoid other(void) { skewless_mark(\"other\"); }\n");
  const std::string common =
      "-Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wcast-qual -Wcast-align -Wundef "
      "-Wredundant-decls -Werror -I" +
      source_path("include");
  const std::string c = " -std=c99 -Wstrict-prototypes -Wmissing-prototypes -Wdeclaration-after-statement";
  const std::string cxx = " -x c++ -std=c++11 -Wold-style-cast -Wzero-as-null-pointer-constant";
  for (const std::string& compiler :
       {"gcc -O2 -flto" + c, "clang" + c, "g++ -O2 -Wuseless-cast" + cxx, "clang++ -O2 -fPIC" + cxx, "gcc -static" + c,
        "gcc -DSKEWLESS_NO_MARKERS" + c, "g++ -DSKEWLESS_NO_MARKERS" + cxx})
    must(fmt::format("{} {} a.c b.c && ./a.out", compiler, common), directory.path());
}

TEST_CASE_FIXTURE(Marking, "SKEWLESS_STATS counts the markers that a program adds") {
  spit(directory / "a.cpp",
       "#include <skewless/marker.h>\nint main() { for (int i = 0; i < 12; ++i) skewless_mark(\"a\"); }\n");
  must("g++ -DSKEWLESS_ENABLE_STATS a.cpp -I" + source_path("include"), directory.path());
  CHECK(record("-- ./a.out").outcome.err.find("stats: add a marker: count 12,") != std::string::npos);
}

}  // namespace
}  // namespace skewless::test::marker_test
