#include <doctest/doctest.h>

#include <cmath>
#include <csignal>
#include <memory>

#include "support/recorder.h"
#include "support/records.h"
#include "support/stolen_time.h"

namespace skewless::test::record_signal_test {
namespace {

double length_of(const Recorded& profile) { return profile.report["capture"]["seconds"].GetDouble(); }

// SIGUSR1, some work, SIGUSR2.
Recorded sample_by_signal(const TempDir& directory, BackgroundRecord& recorder, Pid target, int number) {
  const std::size_t said = recorder.err().size();
  recorder.signal(SIGUSR1);
  wait_until([&] { return recorder.err().find("sampling at", said) != std::string::npos; });
  let_run(target, 0.3);
  recorder.signal(SIGUSR2);
  const std::string path = directory / fmt::format("profile.{}.skl", number);
  wait_for_file(path);
  return open_recording(path);
}

TEST_CASE("while paused, no clock exists and the collector does not wake") {
  const TempDir directory;
  const Background target("exec chain 1000");
  BackgroundRecord recorder(directory, fmt::format("--paused --off-cpu -p {}", target.pid()));
  const auto check_asleep = [&] {
    const std::string switches = fmt::format("cat /proc/{}/task/*/status | grep ctxt_switches", recorder.pid());
    wait_until([&] {
      return run(fmt::format("pgrep -P {}", recorder.pid())).out.empty() &&
             slurp(fmt::format("/proc/{}/wchan", recorder.pid())).find("poll") != std::string::npos;
    });
    const std::string before = must(switches);
    must("lives spawn 60");
    CHECK(must(switches) == before);
    const std::string attached =
        must(fmt::format("/usr/sbin/bpftool perf show; cat /proc/{}/fdinfo/*", recorder.pid()));
    CHECK(attached.find(fmt::format("pid {}  fd", recorder.pid())) != std::string::npos);
    CHECK(must(fmt::format("/usr/sbin/bpftool perf show | grep 'pid {} ' | grep -c sched_switch || true",
                           recorder.pid())) == "0\n");
    // What is left is the event on each CPU that reports mappings, and it is disabled.
    CHECK(std::stol(must(fmt::format("ls -l /proc/{}/fd | grep -c perf_event", recorder.pid()))) ==
          sysconf(_SC_NPROCESSORS_ONLN));
  };
  check_asleep();
  CHECK(sample_by_signal(directory, recorder, target.pid(), 1).samples("taken") > 250);
  check_asleep();
}

TEST_CASE("each signalled start gives a numbered profile with complete stacks, and shows the pause before it") {
  const TempDir directory;
  BackgroundRecord recorder(directory, "--paused -- sh -c 'chain 1000 & echo $!; wait'");
  wait_until([&] { return !recorder.out().empty(); });
  for (int number = 1; number <= 2; ++number) {
    let_run(std::stoi(recorder.out()), 0.1);
    const Recorded profile = sample_by_signal(directory, recorder, std::stoi(recorder.out()), number);
    CHECK(profile.stacks.through("chain_end").share_with({"main", "link_100"}) == 1);
    const auto pause = records_in<recording::Pause>(directory / fmt::format("profile.{}.skl", number)).at(0);
    CHECK(pause.end - pause.start >= 100 * kMillisecond);
    CHECK(records_in<recording::Sample>(directory / fmt::format("profile.{}.skl", number)).at(0).time > pause.end);
  }
  recorder.signal(SIGTERM);
  recorder.wait();
  CHECK(must("ls -A", directory.path()) == "profile.1.skl\nprofile.2.skl\n");
}

TEST_CASE("the options file is read again at each start, and a bad one changes nothing") {
  const TempDir directory;
  const Background target("exec chain 1000");
  spit(directory / "options", "frequency = 199\nunwind = leaf\n");
  BackgroundRecord recorder(directory, fmt::format("--paused --options options --unwind auto -p {}", target.pid()));
  const auto rate_of_profile = [&](int number) {
    const Recorded profile = sample_by_signal(directory, recorder, target.pid(), number);
    CHECK(profile.stacks.through("chain_end").share_complete() == 1);
    return profile.report["capture"]["frequency"].GetInt();
  };
  CHECK(rate_of_profile(1) == 199);
  spit(directory / "options", "frequency = 1499\noff-cpu = true\n");
  CHECK(rate_of_profile(2) == 1499);
  spit(directory / "options", "\nfrequency = fast\n");
  CHECK(rate_of_profile(3) == 1499);
  CHECK(recorder.err().find("options:2") != std::string::npos);
}

TEST_CASE("--last keeps only the newest samples, and goes on after SIGUSR2") {
  const TempDir directory;
  BackgroundRecord recorder(directory, "--last 0.5 -- sh -c 'shares 0.3; exec chain 1000'");
  const Pid target = std::stoi(must(fmt::format("pgrep -P {}", recorder.pid())));
  let_run(target, 0.9);
  recorder.signal(SIGUSR2);
  let_run(target, 0.2);
  recorder.signal(SIGTERM);
  recorder.wait();
  for (const char* name : {"profile.1.skl", "profile.skl"}) {
    const Recorded profile = open_recording(directory / name);
    CHECK(std::abs(length_of(profile) - 0.5) < 0.001);
    CHECK(profile.stacks.share_with({"link_299", "chain_end"}) == 1);
    for (const auto& module : records_in<recording::Module>(directory / name)) CHECK(!module.path.ends_with("/shares"));
  }
}

TEST_CASE("--last says so when the memory holds less than was asked") {
  const Recorded profile = record("--last 100 --memory 64K -F 9973 -d 3 -- lives spawn 100000");
  CHECK(profile.outcome.err.find("Raise --memory") != std::string::npos);
  CHECK(length_of(profile) < 2.9);
  CHECK(profile.stacks.through("in_child").share_with({"main", "work", "in_child"}) > 0.99);
}

// Checks the profiles p.1.skl and up, and gives their number and their samples.
std::pair<int, std::uint64_t> check_intervals(const TempDir& directory) {
  std::uint64_t samples = 0;
  Nanos last_end = 0;
  int count = 0;
  for (std::string path; std::filesystem::exists(path = directory / fmt::format("p.{}.skl", count + 1)); ++count) {
    const Recorded profile = open_recording(path);
    CHECK(std::string(profile.report["capture"]["labels"]["team"].GetString()) == "a");
    CHECK(profile.samples("recorded") == records_in<recording::Sample>(path).size());
    samples += profile.stacks.through("main").count();
    if (count > 0) CHECK(records_in<recording::Capture>(path).at(0).start == last_end);
    last_end = records_in<recording::End>(path).at(0).time;
  }
  CHECK(count >= 4);
  return {count, samples};
}

TEST_CASE("--every writes complete profiles with no gap between them, and --keep bounds them" *
          doctest::test_suite("alone")) {
  const auto [folder, count, share_sampled] = undisturbed(0.02, [] {
    auto fresh = std::make_unique<TempDir>();
    const std::string out = must("skewless record --every 0.4 --label team=a -o p.skl -- shares 1.5", fresh->path());
    const auto [files, samples] = check_intervals(*fresh);
    return std::tuple(std::move(fresh), files, static_cast<double>(samples) / 997 / std::stod(out));
  });
  const TempDir& directory = *folder;
  CHECK(std::abs(share_sampled - 1) < 0.05);

  must("skewless record --every 0.3 --keep 2 -d 0.8 -o p.skl -- sleep 10", directory.path());
  CHECK(must("ls -A | sort -V", directory.path()) == fmt::format("p.{}.skl\np.{}.skl\n", count + 2, count + 3));
}

TEST_CASE("--keep removes only what a series wrote, and nothing for an interval that failed") {
  const TempDir directory;
  must(
      "skewless record --every 1h -o p.folded -- true && cp p.1.folded p.5.folded && mv p.1.folded p.2.folded && "
      "echo mine >p.7.folded && mkdir p.3.folded",
      directory.path());
  BackgroundRecord recorder(directory, "--every 1h --keep 2 -o p.folded -- sleep 600");
  // The first is in the way of a number, and the second makes an export fail.
  must("echo mine >p.9.folded; mkdir p.11.folded", directory.path());
  for (const int number : {8, 10, 11}) {
    recorder.signal(SIGUSR2);
    wait_until([&] { return recorder.err().find(fmt::format("profile.{}.skl", number)) != std::string::npos; });
  }
  recorder.signal(SIGTERM);
  const Outcome outcome = recorder.wait();
  INFO(outcome.err);
  CHECK(outcome.err.find("1 of 4 numbered profiles could not be finished") != std::string::npos);
  CHECK(must("find . -type f -name 'p.*' | cut -d. -f3 | sort -n | xargs", directory.path()) == "2 5 7 9 10 12\n");
  CHECK(slurp(directory / "p.9.folded") == "mine\n");
}

}  // namespace
}  // namespace skewless::test::record_signal_test
