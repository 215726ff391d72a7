#include <doctest/doctest.h>

#include <algorithm>

#include "support/json_rows.h"
#include "support/recorder.h"
#include "support/scripted.h"

namespace skewless::test::critical_path_test {
namespace {

struct Path {
  std::map<std::string, double> seconds;  // by command
  double start = 0;
  double end = 0;
};

// Checks that each step begins where the one before ends.
Path read_path(const std::string& recording) {
  const Json report = parse_json(must("skewless report --json --critical-path " + recording));
  Path path;
  path.start = path.end = report["critical_path"][0]["start"].GetDouble();
  for (const rapidjson::Value& step : report["critical_path"].GetArray()) {
    REQUIRE(step["start"].GetDouble() == path.end);
    REQUIRE(step["end"].GetDouble() > path.end);
    path.seconds[text(step["command"])] += step["end"].GetDouble() - path.end;
    path.end = step["end"].GetDouble();
  }
  return path;
}

TEST_CASE("the critical path of a parallel build is its slow chain") {
  need("make");
  const TempDir directory;
  // make begins the second link only once it has begun every quick job, so the first must outlast them.
  spit(directory / "Makefile", R"(all: link $(addprefix quick,1 2 3 4 5 6 7 8 9 10 11 12)
link: compile ; sleep 0.53
compile: generate ; shares 0.52
generate: ; sleep 1.01
quick%: ; sleep 0.01
)");
  const Recorded profile = record(directory, "--off-cpu -- make -j2");
  const std::string shown = must("skewless report --critical-path profile.skl", directory.path());
  INFO(shown);
  Path path = read_path(directory / "profile.skl");
  for (const char* command : {"sleep 1.01", "shares 0.52", "sleep 0.53"}) {
    CHECK(path.seconds[command] > 0.5);
    CHECK(shown.find(command) != std::string::npos);
  }
  const rapidjson::Value& make = row_with(profile.report["processes"], "command", "make -j2");
  CHECK(path.end - path.start > 0.95 * (make["end"].GetDouble() - make["start"].GetDouble()));
  CHECK(shown.substr(shown.find("by function")).find("burn") != std::string::npos);
}

// A parent forks a slow job at 10 ms and a quick one at 20, and waits. The quick one's exit wakes it at 500; the slow
// one exits at 505, while it runs. It forks the last job at 510, whose exit wakes it at 900.
TEST_CASE("a child that exits while its parent is busy stays on the critical path") {
  using Scripted = ScriptedRecording;
  recording::Capture capture = Scripted::usual_capture();
  capture.off_cpu = true;
  Scripted scripted(capture);
  scripted.add(recording::Module{.id = 2, .kind = recording::ModuleKind::kernel, .path = "[kernel]"});
  const auto add_process = [&](std::uint32_t id, const std::string& name, int start, int end) {
    const auto pid = static_cast<Pid>(99 + id);
    const Pid parent = id == 1 ? 0 : 100;
    scripted.add(recording::Process{id, pid, parent, name, Scripted::at(start), Scripted::at(end), {name}, 0});
    scripted.add(recording::Thread{id, id, pid, name, Scripted::at(start), Scripted::at(end), parent});
  };
  add_process(1, "parent", 0, 910);
  add_process(2, "slow", 10, 505);
  add_process(3, "quick", 20, 500);
  add_process(4, "last", 510, 900);
  const auto add_wait = [&](int start, int end, recording::ThreadId waker) {
    const Nanos length = (end - start) * kMillisecond;
    scripted.add(recording::Wait{.thread = 1,
                                 .start = Scripted::at(start),
                                 .blocked = length,
                                 .blocked_weight = length,
                                 .stack = scripted.stack({"do_wait"}, scripted.stack({"main"}), 2),
                                 .waker_kind = recording::WakerKind::thread,
                                 .waker = waker,
                                 .waker_stack = scripted.stack({"do_exit"}, 0, 2)});
  };
  add_wait(30, 500, 3);
  add_wait(520, 900, 4);
  scripted.samples(1, {.time = Scripted::at(909), .thread = 1, .stack = scripted.stack({"main"})});
  const TempDir directory;
  scripted.save(directory / "profile.skl");

  Path path = read_path(directory / "profile.skl");
  CHECK(path.seconds["slow"] == doctest::Approx(0.495));
  CHECK(path.seconds["last"] == doctest::Approx(0.390));
  CHECK(path.seconds["parent"] == doctest::Approx(0.025));
  CHECK(path.seconds["quick"] == 0);
}

TEST_CASE("the critical path goes through a lock to its holder") {
  const TempDir directory;
  record(directory, "--off-cpu -- held_up locks");
  const Json report = parse_json(must("skewless report --json --critical-path profile.skl", directory.path()));
  CHECK(text(report["critical_path_functions"][0]["function"]) == "rebuild_index");
  CHECK(report["critical_path_functions"][0]["seconds"].GetDouble() > 12 * 0.034);
}

TEST_CASE("a process that lives a millisecond has its command line, parent, lifetime and exit status") {
  const TempDir directory;
  const std::string long_word(20'000, 'x');
  spit(directory / "script",
       "/bin/true 'a b' s3cret; /bin/false 2; sh -c 'kill -9 $$'; /bin/true " + long_word + "; exit 0");
  const Recorded profile = record(directory, "-- sh script");
  const rapidjson::Value& processes = profile.report["processes"];
  const rapidjson::Value& shell = row_with(processes, "command", "sh script");
  for (const auto& [command, status] :
       {std::pair("/bin/true 'a b' s3cret", 0), {"/bin/false 2", 1}, {"sh -c 'kill -9 $$'", 137}}) {
    const rapidjson::Value& child = row_with(processes, "command", command);
    CHECK(child["parent_pid"].GetInt() == shell["pid"].GetInt());
    CHECK(child["exit_status"].GetInt() == status);
    CHECK(shell["start"].GetDouble() < child["start"].GetDouble());
    CHECK(child["start"].GetDouble() < child["end"].GetDouble());
    CHECK(child["end"].GetDouble() < shell["end"].GetDouble());
  }
  CHECK(std::ranges::count_if(processes.GetArray(),
                              [](const auto& row) { return text(row["command"]).ends_with("xxx..."); }) == 1);
}

TEST_CASE("a process that was there before the capture has its command line") {
  const Background target("exec shares 1000");
  wait_until([&] { return slurp(fmt::format("/proc/{}/comm", target.pid())) == "shares\n"; });
  const Recorded profile = record(fmt::format("-d 0.2 -p {}", target.pid()));
  CHECK(text(profile.report["processes"][0]["command"]) == "shares 1000");
}

}  // namespace
}  // namespace skewless::test::critical_path_test
