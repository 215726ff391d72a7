#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>
#include <iterator>
#include <set>
#include <sstream>

#include "support/recorder.h"
#include "support/records.h"

namespace skewless::test::record_process_test {
namespace {

// At least that many samples are in the function, all complete and all in a thread of that name.
void check_work(const Recorded& profile, const std::string& thread, const std::string& function, std::uint64_t least) {
  const Stacks stacks = profile.stacks.through(function);
  INFO(function << profile.stacks.text());
  CHECK(stacks.count() >= least);
  CHECK(stacks.share([&](const FoldedStack& stack) { return stack.is_complete() && stack.thread == thread; }) == 1);
}

TEST_CASE("samples before and after an exec carry their own names and mappings") {
  for (const char* how : {"exec", "exec-from-thread"}) {
    const Recorded profile = record(fmt::format("-- lives {} '{}'", how, workload("chain")));
    check_work(profile, "lives", "in_parent", 160);
    check_work(profile, "chain", "chain_end", 160);
  }
}

TEST_CASE("a set-uid program is named from its first sample, though the kernel reports an exit in its exec") {
  const TempDir directory;
  must(fmt::format("install -o 65534 -m 4755 '{}' chain && install -o 65534 -m 4755 /usr/bin/id id", workload("chain")),
       directory.path());
  REQUIRE(must("./id -u", directory.path()) == "65534\n");
  const Recorded profile = record(directory, "-- lives exec ./chain");
  check_work(profile, "lives", "in_parent", 160);
  CHECK(profile.stacks.share_complete() > 0.99);
  // The perf engine's clocks are the threads' own, which is what the kernel takes away.
  if (tested_engine() == Engine::bpf)
    check_work(profile, "chain", "chain_end", 160);
  else
    CHECK_MESSAGE(profile.outcome.err.find("'chain' is set-uid") != std::string::npos, profile.outcome.err);
}

TEST_CASE("children of fork and vfork, and daemons, are followed with their parent's mappings") {
  check_work(record("-- lives fork"), "lives", "in_child", 160);
  check_work(record("-- lives vfork"), "lives", "in_child", 160);
  check_work(record("-- lives daemon"), "lives", "in_child", 500);
}

TEST_CASE("a child that the command leaves asleep does not keep the capture going") {
  const TempDir directory;
  Background recorder("exec skewless record -- sh -c 'sleep 1000 & echo $!'", directory.path());
  CHECK(kill(std::stoi(recorder.wait().out), 0) == 0);
}

TEST_CASE("threads stay sampled and named after the first has exited") {
  check_work(record("-- lives first-exits 0.2"), "lives", "in_child", 160);
  const Background target("exec lives first-exits 1000");
  wait_until([&] { return slurp(fmt::format("/proc/{}/status", target.pid())).find("zombie") != std::string::npos; });
  check_work(record(fmt::format("-d 0.5 -p {}", target.pid())), "lives", "in_child", 20);
}

TEST_CASE("a pid that is used again is two processes") {
  const TempDir directory;
  const Recorded profile = record(directory, "-- lives reuse-pid", "unshare --pid --fork --mount-proc");
  check_work(profile, "first", "in_parent", 120);
  check_work(profile, "second", "in_child", 120);
  std::set<recording::ProcessId> owners;
  for (const auto& process : records_in<recording::Process>(directory / "profile.skl"))
    if (process.pid == 500) owners.insert(process.id);
  CHECK(owners.size() == 2);
}

TEST_CASE("2,000 threads are all sampled under a limit of 1,024 descriptors" * doctest::test_suite("alone")) {
  const TempDir directory;
  // Each works for 30 periods, so that none can be missed by chance.
  // Among so many, the collector seldom runs, and no buffer would hold copies of their stacks.
  const bool copies_stacks = tested_engine() != Engine::bpf;
  const Recorded profile = record(
      directory, fmt::format("-F 9973 --unwind {} -- lives threads", copies_stacks ? "fp" : "auto"), "ulimit -n 1024;");
  std::set<recording::ThreadId> sampled;
  for (const auto& sample : records_in<recording::Sample>(directory / "profile.skl")) sampled.insert(sample.thread);
  CHECK(sampled.size() == 2001);
  if (!copies_stacks) CHECK(profile.stacks.through("in_child").share_complete() > 0.999);
}

TEST_CASE("a thread renamed to control bytes and cut UTF-8 stays text") {
  const TempDir directory;
  const Recorded profile = record(directory, "-o profile.json -- lives rename");
  parse_json(slurp(directory / "profile.json"));
  const std::string name = profile.stacks.through("in_child").all().at(0).thread;
  CHECK(name.starts_with("a\""));
  CHECK(name.ends_with(R"(\x1b[2J\x0a\xe2\x82)"));
  check_work(profile, name, "in_parent", 80);
  CHECK((profile.outcome.err + must("skewless report profile.skl", directory.path())).find('\033') ==
        std::string::npos);
}

TEST_CASE("names come from the executable that ran, not from what took its place") {
  const TempDir directory;
  must(fmt::format("cp '{}' program && cp '{}' other", workload("chain"), workload("shares")), directory.path());
  SUBCASE("after it has exited") {
    const Recorded profile = record(directory, "-- sh -c './program 0.2; rm program; cp other program; ./program 0.2'");
    check_work(profile, "program", "chain_end", 160);
    check_work(profile, "program", "sixty", 90);
  }
  SUBCASE("before we attach") {
    const Background target("exec ./program 1000", directory.path());
    let_run(target.pid(), 0.02);
    must("mv other program", directory.path());
    check_work(record(directory, fmt::format("-d 0.4 -p {}", target.pid())), "program", "chain_end", 20);
  }
  SUBCASE("written over in place, which leaves no names at all") {
    const Recorded profile = record(directory, "-- sh -c './program 0.2; cat other > program'");
    CHECK(profile.stacks.through("sixty").count() + profile.stacks.through("chain_end").count() == 0);
    CHECK(profile.report["frames"]["unnamed_by_reason"]["file_missing"].GetUint64() > 160);
  }
}

TEST_CASE("a program that its user may run but not read stays unnamed") {
  const TempDir directory;
  must(fmt::format("install -m 711 '{}' secret", workload("chain")), directory.path());
  const Recorded profile = record(directory, "-- setpriv --reuid 65534 --regid 65534 --clear-groups ./secret 0.2");
  CHECK(profile.stacks.through("chain_end").count() == 0);
  CHECK(profile.report["frames"]["unnamed_by_reason"]["file_missing"].GetUint64() > 160);
}

TEST_CASE("each sample is named from the library that had the address at its time") {
  for (const char* pace : {"1 0.4", "25 0.015"}) {
    const Recorded profile =
        record(fmt::format("-- plugin_host {} '{}' '{}'", pace, workload("plugin_a.so"), workload("plugin_b.so")));
    std::istringstream places(profile.outcome.out);
    REQUIRE(std::set<std::string>(std::istream_iterator<std::string>(places), {}).size() == 1);
    INFO(pace << profile.stacks.text());
    for (const std::string which : {"a", "b"}) {
      const Stacks stacks = profile.stacks.through("work_in_" + which);
      CHECK(stacks.count() > 320);
      CHECK(stacks.share_with({"main", "use_" + which, "use", "plugin_run", "work_in_" + which}) > 0.98);
      CHECK(stacks.through(which == "a" ? "use_b" : "use_a").count() == 0);
    }
  }
}

TEST_CASE("resident memory is tracked") {
  need("python3");
  const TempDir directory;
  record(directory, R"(-- /usr/bin/python3 -c '
import time
def work():
    end = time.process_time() + 0.35
    while time.process_time() < end: pass
work(); block = b"x" * (200 << 20); work()')");
  const auto readings = records_in<recording::ResidentMemory>(directory / "profile.skl");
  CHECK(readings.at(0).bytes < 50 * kMiB);
  CHECK(std::ranges::max(readings, {}, &recording::ResidentMemory::bytes).bytes / kMiB - 200 < 30);
}

}  // namespace
}  // namespace skewless::test::record_process_test
