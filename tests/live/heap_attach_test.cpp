// record --heap through probes: on processes that run already, and on those that the library cannot serve.
#include <doctest/doctest.h>

#include <csignal>

#include "support/cgroup.h"
#include "support/json_rows.h"
#include "support/pprof.h"
#include "support/recorder.h"

namespace skewless::test::heap_attach_test {
namespace {

constexpr std::uint64_t kUnit = 1 << 16;
// Every block of the workload's unit is sampled, and the watch is never broken.
const std::string kExact = "--heap --heap-interval 1024 --max-overhead 10000 ";

std::string leaking_source(const std::string& name) { return source_path("tests/workloads/leaking/" + name); }

Counts units(const Json& report, const char* field) {
  Counts found;
  for (const auto& [function, bytes] : counts_by(report["heap"], "function", field))
    if (function.starts_with("by_") || function == "at_the_peak") found[function] = (bytes + kUnit / 2) / kUnit;
  return found;
}

const Counts kAllocated{{"by_malloc", 3}, {"by_calloc", 4}, {"by_realloc", 43}, {"by_alignment", 10},
                        {"by_new", 9},    {"by_mmap", 11},  {"by_mremap", 6},   {"at_the_peak", 1000}};
// The last realloc fails, and its block is no longer followed.
const Counts kLive{{"by_malloc", 1}, {"by_calloc", 1}, {"by_alignment", 4},
                   {"by_new", 2},    {"by_mmap", 6},   {"by_mremap", 5}};

// The workload does its work once the probes are there, and must end well.
Recorded attach_to_ways(const std::string& command, const std::string& prefix = "") {
  const TempDir directory;
  Background target(fmt::format("exec env {} when_told", command), directory.path());
  wait_for_file(directory / "ready");
  BackgroundRecord recorder(directory, fmt::format("{}-p {}", kExact, target.pid()), prefix);
  spit(directory / "go", "");
  CHECK(target.wait().status == 0);
  const Outcome outcome = recorder.wait();
  Recorded recorded = open_recording(directory / "profile.skl");
  recorded.outcome = outcome;
  return recorded;
}

void check_ways(const Recorded& recorded) {
  INFO(recorded.outcome.err);
  CHECK(units(recorded.report, "allocated_bytes") == kAllocated);
  CHECK(units(recorded.report, "live_bytes") == kLive);
  CHECK(recorded.stacks.through("by_new").share_with({"main"}) == 1);
  // The allocator's own mappings would add more than the largest block again.
  CHECK(recorded.report["heap_total"]["allocated_bytes"].GetUint64() < 1100 * kUnit);
}

Recorded attach(const TempDir& directory, const std::string& command, const std::string& options) {
  const Background target("exec " + command, directory.path());
  wait_for_file(directory / "ready");
  return record(directory, fmt::format("--heap {} -p {}", options, target.pid()));
}

void check_leak_is_first(const Recorded& recorded, const Json& report) {
  INFO(recorded.outcome.err);
  const Counts growing = counts_by(report["heap"], "function", "growth_bytes_per_second");
  CHECK(text(report["heap"][0]["function"]) == "leak_session");
  CHECK(report["heap"][0]["growth_bytes_per_second"].GetDouble() == doctest::Approx(1e6).epsilon(0.25));
  CHECK(!growing.contains("take_scratch"));
  CHECK(!growing.contains("handle_request"));
  CHECK(report["heap_total"]["lacks_older_blocks"].GetBool());
  const std::string& said = recorded.outcome.err;
  CHECK(said.find("leak_session", said.find("rise steadily")) < said.find("handle_request"));
  CHECK(holds(said, "of the busiest CPU"));
}

// The workloads' five sites, by the ends of their names.
void check_sites(const Json& report, double tolerance = 0.06) {
  const double all = report["managed_heap_total"]["allocated_bytes"].GetDouble();
  REQUIRE(report["managed_heap_total"]["samples"].GetInt() > 100);
  const double noise = 2.5 / std::sqrt(report["managed_heap_total"]["samples"].GetDouble());
  for (const auto& [name, share] :
       {std::pair{".first", 0.40}, {".second", 0.25}, {".third", 0.17}, {".fourth", 0.11}, {".fifth", 0.07}}) {
    double bytes = 0;
    for (const auto& [function, each] : counts_by(report["managed_heap"], "function", "allocated_bytes"))
      bytes += holds(function, name) ? static_cast<double>(each) : 0;
    const std::string seen = fmt::format("{} has {}", name, bytes / all);
    CHECK_MESSAGE(std::abs(bytes / all - share) < tolerance + noise, seen);
  }
  CHECK(!report["managed_heap"][0].HasMember("live_bytes"));
}

TEST_CASE("--heap -p counts every way to allocate once, whatever the allocator") {
  need("libjemalloc2 libtcmalloc-minimal4 libmimalloc2.0");
  for (const std::string preloaded :
       {"", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2 NEW_CANNOT_THROW=1"}) {
    INFO(preloaded);
    check_ways(attach_to_ways(fmt::format("LD_PRELOAD={} allocating", preloaded)));
  }
  check_ways(attach_to_ways("allocating_static"));
}

TEST_CASE("--heap -p works as before Linux 6.14, where each probe is a perf event") {
  check_ways(attach_to_ways("allocating", "env SKEWLESS_ASSUME_KERNEL=6.1.99"));
}

TEST_CASE("--heap watches a static command from its first instruction") {
  check_ways(record(kExact + "-- allocating_static ways"));
}

TEST_CASE("--heap -p finds the leak of a C service, with musl too") {
  need("musl-tools");
  const TempDir directory;
  must("musl-gcc -O2 -fno-builtin -fno-optimize-sibling-calls -o with_musl " + leaking_source("leaking.c"),
       directory.path());
  for (const std::string program : {"leaking", "./with_musl"}) {
    INFO(program);
    must("rm -f ready", directory.path());
    const Recorded recorded =
        attach(directory, program + " serve 20000", "-d 2 --heap-interval 4K --max-overhead 1000");
    check_leak_is_first(recorded, parse_json(must("skewless report --json --heap growth", directory.path())));
  }
}

TEST_CASE("a cache that turns over is still live at the end, though stopping takes long") {
  need("strace");
  const TempDir directory;
  spit(directory / "cache.py", R"(
import collections, time
cache = collections.deque(maxlen=10)
open("ready", "w").close()
while True:
    cache.append(bytes(1 << 20))
    time.sleep(0.005)
)");
  const Background target("exec /usr/bin/python3 cache.py", directory.path());
  wait_for_file(directory / "ready");
  must(fmt::format("strace -o /dev/null -e inject=ioctl:delay_enter=70000 skewless record {}-d 0.7 -p {}", kExact,
                   target.pid()),
       directory.path());
  const Json report = parse_json(must("skewless report --json", directory.path()));
  CHECK(report["heap_total"]["live_bytes"].GetUint64() >= 9 << 20);
}

TEST_CASE("--heap --cgroup finds the leak of a Python service that joins it later") {
  const TempDir directory;
  const TestCgroup cgroup;
  Background target("exec /usr/bin/python3 " + leaking_source("leaking.py"), directory.path());
  wait_for_file(directory / "ready");
  BackgroundRecord recorder(directory, "--heap -d 3 --max-overhead 1000 --heap-interval 4K --cgroup " + cgroup.path());
  spit(cgroup.path() + "/inner/cgroup.procs", std::to_string(target.pid()));
  const Outcome outcome = recorder.wait();
  target.signal(SIGKILL);
  target.wait();
  check_leak_is_first({outcome},
                      parse_json(must("skewless report --json --heap growth --frames script", directory.path())));
}

TEST_CASE("a storm of allocations is watched in bursts, and no block is live that may have been freed between them") {
  const TempDir directory;
  const Background target("exec leaking loop keeping", directory.path());
  wait_for_file(directory / "ready");
  // After its first burst, this budget takes a quarter of a minute to earn another.
  BackgroundRecord recorder(directory, fmt::format("--heap --heap-interval 64 --max-overhead 0.1 -p {}", target.pid()));
  wait_until([&] { return holds(recorder.err(), "is watched in bursts"); });
  let_run(target.pid(), 0.5);
  recorder.signal(SIGINT);
  const std::string said = recorder.wait().err;
  INFO(said);
  const Json report = open_recording(directory / "profile.skl").report;
  CHECK(report["heap_total"]["frees_watched_share"].GetDouble() < 1);
  CHECK(report["heap_total"]["live_bytes"].GetInt() == 0);
  CHECK(row_with(report["heap"], "function", "keep_a_while")["unfollowed_bytes"].GetUint64() > 0);
  CHECK(holds(said, "followed for"));
}

TEST_CASE("a process runs on, without probes, after the skewless that watched it is killed") {
  const TempDir directory;
  const Background target("exec leaking loop", directory.path());
  const Background bystander("exec sleep 600");
  wait_for_file(directory / "ready");
  const auto libc_of = [&](Pid pid) {
    return must(
        fmt::format("range=$(awk '/r-xp.*libc/ {{print $1}}' /proc/{0}/maps); start=$((0x${{range%-*}})); "
                    "dd if=/proc/{0}/mem bs=4096 skip=$((start / 4096)) "
                    "count=$(((0x${{range#*-}} - start) / 4096)) status=none | cksum",
                    pid));
  };
  const std::string before = libc_of(target.pid());
  BackgroundRecord recorder(directory, fmt::format("{}-p {}", kExact, target.pid()));
  CHECK(libc_of(target.pid()) != before);
  CHECK(libc_of(bystander.pid()) == before);
  recorder.signal(SIGKILL);
  wait_until([&] { return libc_of(target.pid()) == before; });
  let_run(target.pid(), 0.02);
}

TEST_CASE("--heap -p gives what a JVM allocates, by method and by class") {
  need("default-jdk-headless");
  const TempDir directory;
  must("/usr/lib/jvm/default-java/bin/javac -J-XX:TieredStopAtLevel=1 -d . " + leaking_source("Sites.java"),
       directory.path());
  const Background target("exec /usr/lib/jvm/default-java/bin/java -Xmx64m -XX:+UseSerialGC Sites", directory.path());
  wait_for_file(directory / "ready");
  BackgroundRecord recorder(directory,
                            fmt::format("--heap --heap-interval 64K --max-overhead 1000 -p {}", target.pid()));
  let_run(target.pid(), 1);
  recorder.signal(SIGINT);
  const Outcome outcome = recorder.wait();
  INFO(outcome.err);
  const Json report = open_recording(directory / "profile.skl").report;
  check_sites(report);
  const Counts classes = counts_by(report["managed_heap_classes"], "class", "allocated_bytes");
  for (const char* name : {"byte[]", "Sites$Order", "long[]", "java.lang.String[]"})
    CHECK_MESSAGE(classes.contains(name), name);
  CHECK(holds(outcome.err, "is not known"));
}

TEST_CASE("--heap gives what Go allocates, whether or not it samples by itself") {
  need("golang-go");
  const TempDir directory;
  must(fmt::format("cp {} {} . && export GOCACHE=$PWD/cache && go build -o sampling sites.go with_pprof.go && "
                   "go build -ldflags=-s -o plain sites.go",
                   leaking_source("sites.go"), leaking_source("with_pprof.go")),
       directory.path());
  // Both count the same samples.
  const Json launched = record(directory, "--heap --max-overhead 1000 -- ./sampling 1500000").report;
  const Counts ours = counts_by(launched["managed_heap"], "function", "allocated_bytes");
  const Counts theirs = pprof_top(directory, "-unit=B", "alloc_space");
  for (const char* function : {"main.first", "main.second", "main.third", "main.fourth", "main.fifth"})
    CHECK(static_cast<double>(ours.at(function)) ==
          doctest::Approx(static_cast<double>(theirs.at(function))).epsilon(0.03));

  must("rm ready", directory.path());
  const Background target("exec ./plain", directory.path());
  wait_for_file(directory / "ready");
  BackgroundRecord recorder(directory,
                            fmt::format("--heap --heap-interval 64K --max-overhead 1000 -p {}", target.pid()));
  let_run(target.pid(), 0.5);
  recorder.signal(SIGINT);
  recorder.wait();
  check_sites(open_recording(directory / "profile.skl").report);
}

TEST_CASE("Go's bytes add up to the truth, though bursts hold it up") {
  need("golang-go");
  const TempDir directory;
  spit(directory / "a.go",
       "package main\nvar kept []byte\nfunc main() { for i := 0; i < 4<<20; i++ { kept = make([]byte, 4096) } }\n");
  must("GOCACHE=$PWD/cache go build -ldflags=-s a.go", directory.path());
  const Json report = record(directory, "--heap --heap-interval 64K -- ./a").report;
  const double share = report["managed_heap"][0]["allocated_bytes"].GetDouble() / (16.0 * kGiB);
  CHECK_MESSAGE((share > 0.5 && share < 1.5), share);
}

}  // namespace
}  // namespace skewless::test::heap_attach_test
