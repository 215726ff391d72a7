// record --heap, on programs whose allocations are known.
#include <doctest/doctest.h>

#include <csignal>
#include <cstdint>

#include "support/json_rows.h"
#include "support/pprof.h"
#include "support/profiler_cli.h"
#include "support/reading.h"
#include "support/recorder.h"

namespace skewless::test::heap_test {
namespace {

// The workload's unit. With this interval, a block of that size is always sampled, and stands for itself.
constexpr std::uint64_t kUnit = 1 << 16;
const std::string kExact = "--heap --heap-interval 1024 ";

Counts units(const Json& report, const char* field, const Counts& of) {
  Counts found;
  for (const auto& [function, bytes] : counts_by(report["heap"], "function", field)) {
    if (!of.contains(function)) continue;
    CHECK(bytes % kUnit == 0);
    found[function] = bytes / kUnit;
  }
  return found;
}

const Counts kAllocated{{"by_malloc", 3}, {"by_calloc", 4}, {"by_realloc", 43}, {"by_alignment", 10},
                        {"by_new", 9},    {"by_mmap", 11},  {"by_mremap", 6},   {"at_the_peak", 1000}};
const Counts kLive{{"by_malloc", 1}, {"by_calloc", 1}, {"by_realloc", 2}, {"by_alignment", 4},
                   {"by_new", 2},    {"by_mmap", 6},   {"by_mremap", 5}};
const Counts kAtThePeak{{"by_malloc", 1},    {"by_calloc", 1}, {"by_realloc", 2},
                        {"by_alignment", 4}, {"by_new", 2},    {"at_the_peak", 1000}};

double bytes_of(const Json& report, const std::string& function, const char* field) {
  return row_with(report["heap"], "function", function)[field].GetDouble();
}

TEST_CASE("--heap counts every way to allocate once, whatever the allocator") {
  need("libjemalloc2 libtcmalloc-minimal4");
  const std::string in_module = fmt::format("allocating_host {} ways", workload("allocating_module.so"));
  for (const auto& [preloaded, command] :
       std::vector<std::pair<std::string, std::string>>{{"", "allocating ways"},
                                                        {"libjemalloc.so.2", "allocating ways"},
                                                        {"libtcmalloc_minimal.so.4", "allocating ways"},
                                                        {"", in_module}}) {
    const std::string line = fmt::format("LD_PRELOAD={} {}", preloaded, command);
    INFO(line);
    const TempDir directory;
    const Recorded recorded = record(directory, fmt::format("{}-- {}", kExact, command), "LD_PRELOAD=" + preloaded);
    CHECK(units(recorded.report, "allocated_bytes", kAllocated) == kAllocated);
    CHECK(units(recorded.report, "live_bytes", kAllocated) == kLive);
    CHECK(units(recorded.report, "peak_bytes", kAllocated) == kAtThePeak);
    CHECK(recorded.stacks.through("by_new").share_with({"main"}) == 1);
    // The allocator's own mappings would add more than the largest block again.
    CHECK(recorded.report["heap_total"]["allocated_bytes"].GetUint64() < 1100 * kUnit);
  }
}

TEST_CASE("--heap counts what Rust allocates for the function that asked") {
  need("rustc");
  const TempDir directory;
  must("/usr/bin/rustc -O -g -o program " + source_path("tests/workloads/allocating/allocating.rs"), directory.path());
  // Its callers in the standard library are inlined, so the stacks tell.
  const Recorded recorded = record(directory, kExact + "-- ./program");
  CHECK(recorded.stacks.through("allocating::by_growing").count() == 5 * kUnit);
  const Stacks live(must("skewless export --heap live --format folded", directory.path()));
  CHECK(live.through("allocating::by_growing").count() == 0);
  CHECK(live.through("allocating::by_forgetting").count() == 3 * kUnit);
}

TEST_CASE("--heap does not stop a program that suspends its threads, or one that is built with a sanitizer") {
  record(kExact + "-- allocating suspend");
  const TempDir directory;
  spit(directory / "kept.c", "#include <stdlib.h>\nvoid* kept;\nint main(void) { kept = malloc(1 << 24); }\n");
  for (const char* sanitizer : {"address", "thread"}) {
    must(fmt::format("gcc -fsanitize={} kept.c -o program", sanitizer), directory.path());
    // ThreadSanitizer cannot cope with the most random layouts.
    const Recorded recorded = record(directory, "--heap -- setarch -R ./program");
    CHECK_MESSAGE(bytes_of(recorded.report, "main", "live_bytes") == 1 << 24, sanitizer);
  }
}

TEST_CASE("--heap follows a block to another thread, and keeps a forked child's heap apart") {
  const Recorded recorded = record(kExact + "-- allocating family");
  const Counts allocated{{"for_another_thread", 7}, {"before_the_fork", 5}, {"in_the_child", 3}};
  CHECK(units(recorded.report, "allocated_bytes", allocated) == allocated);
  CHECK(units(recorded.report, "live_bytes", allocated) == Counts{{"before_the_fork", 5}, {"in_the_child", 3}});
  // The peak comes after the exec, which has ended the child's first heap.
  CHECK(units(recorded.report, "peak_bytes", allocated) == Counts{{"before_the_fork", 5}});
  CHECK(units(recorded.report, "live_bytes", kAllocated) == kLive);
}

TEST_CASE("--heap loses no free when threads free one another's blocks") {
  const Recorded recorded =
      record("--heap --heap-interval 64 --max-overhead 100 --buffer-size 32M -- allocating crowd");
  REQUIRE(recorded.report["lost"].ObjectEmpty());
  // Of its 16,000 blocks, fewer are sampled if the collector falls behind.
  CHECK(bytes_of(recorded.report, "in_the_crowd", "samples") > 500);
  CHECK(bytes_of(recorded.report, "in_the_crowd", "live_bytes") == 0);
}

TEST_CASE("--heap weighs tiny and large blocks to their true bytes, and knows its error") {
  constexpr double kBytes = 256 << 20;
  const Recorded recorded = record("--heap --heap-interval 64K -- allocating sizes 256");
  for (const char* function : {"tiny_blocks", "small_blocks", "medium_blocks", "large_blocks", "mixed_blocks"}) {
    INFO(function);
    // Over six standard deviations.
    CHECK(bytes_of(recorded.report, function, "allocated_bytes") == doctest::Approx(kBytes).epsilon(0.1));
    CHECK(bytes_of(recorded.report, function, "live_bytes") == 0);
  }
  CHECK(bytes_of(recorded.report, "tiny_blocks", "allocated_blocks") == doctest::Approx(kBytes / 16).epsilon(0.1));
  // A count of 4096 has a standard deviation of 64.
  CHECK(bytes_of(recorded.report, "tiny_blocks", "allocated_bytes_error") ==
        doctest::Approx(1.96 * kBytes / 64).epsilon(0.3));
}

TEST_CASE("a leak of a hundredth is first by live bytes, and pprof and profiler-cli agree with report") {
  const TempDir directory;
  const Recorded recorded = record(directory, "--heap -o p.pb.gz -o p.json -- allocating leak 4000");
  CHECK(text(recorded.report["heap"][0]["function"]) == "handle_request");
  const std::string& summary = recorded.outcome.err;
  CHECK_MESSAGE(summary.find("leak_a_little ← ", summary.find("live at the end:")) != std::string::npos, summary);
  const Json by_live = parse_json(must("skewless report --json --heap live", directory.path()));
  CHECK(text(by_live["heap"][0]["function"]) == "leak_a_little");

  const Counts allocated = counts_by(recorded.report["heap"], "function", "allocated_bytes");
  const Counts live = counts_by(recorded.report["heap"], "function", "live_bytes");
  CHECK(pprof_top(directory, "-unit=B", "alloc_space") == allocated);
  CHECK(pprof_top(directory, "-unit=B", "inuse_space") == live);
  const ProfilerCli profiler(directory / "p.json");
  const auto in_profiler = [&](const std::string& strategy) {
    return counts_by(profiler.ask("thread functions --limit 0 --strategy " + strategy)["functions"], "name",
                     "selfSamples");
  };
  CHECK(in_profiler("native-allocations") == allocated);
  CHECK(in_profiler("native-retained-allocations") == live);
}

TEST_CASE("a program under --heap goes on, and runs others, after skewless is killed") {
  const TempDir directory;
  must("mkfifo input", directory.path());
  Background writer("exec sleep 600 >input", directory.path());
  Background recorder("exec skewless record --heap -- sh -c 'allocating steady <input >out 2>&1; echo $? >>out'",
                      directory.path());
  wait_until([&] { return run("grep -q started out", directory.path()).status == 0; });
  recorder.signal(SIGKILL);
  wait_until([&] { return run(fmt::format("grep -q zombie /proc/{}/status", recorder.pid())).status == 0; });
  writer.signal(SIGKILL);
  wait_until([&] { return run("grep -q '^[0-9]' out", directory.path()).status == 0; });
  CHECK(slurp(directory / "out") == "started\nfinished\n0\n");
}

TEST_CASE("--heap works for a command that runs as the user who typed sudo") {
  const TempDir directory;
  must(fmt::format("cp {} {} .", workload("allocating"), skewless_path()), directory.path());
  const Outcome outcome = run(
      "umask 077; SUDO_UID=65534 SUDO_GID=65534 ./skewless record " + kExact + "-- sh -c 'id -u; ./allocating ways'",
      directory.path());
  CHECK_MESSAGE(outcome.out == "65534\n", outcome.err);
  CHECK(units(open_recording(directory / "profile.skl").report, "live_bytes", kAllocated) == kLive);
}

TEST_CASE("--heap says where neither its library nor probes can go") {
  const TempDir directory;
  const Outcome everything = run("unshare -pf --mount-proc skewless record --heap --all -d 0.1", directory.path());
  CHECK(everything.status == 2);
  CHECK_MESSAGE(holds(everything.err, "-p or --cgroup"), everything.err);

  must("strip -o stripped " + workload("allocating_static"), directory.path());
  const Recorded recorded = record(directory, "--heap -- ./stripped ways");
  for (const std::string& said : {recorded.outcome.err, text(recorded.report["notices"][0])})
    CHECK_MESSAGE((holds(said, "statically linked") && holds(said, "not what it keeps")), said);
  CHECK(recorded.report["heap"].Empty());
}

TEST_CASE("--heap sees a server whose wrapper sets LD_PRELOAD, and names each child that it cannot see") {
  need("libjemalloc2");
  for (const char* wrapper : {"sh -c 'LD_PRELOAD=libjemalloc.so.2 exec allocating ways'",
                              "env LD_PRELOAD=libjemalloc.so.2 allocating ways"}) {
    const Recorded recorded = record(kExact + "-- " + wrapper);
    CHECK_MESSAGE(units(recorded.report, "live_bytes", kAllocated) == kLive, wrapper);
    CHECK_MESSAGE(recorded.report["notices"].Empty(), recorded.outcome.err);
  }
  const Recorded recorded = record(fmt::format(
      "{}-- sh -c 'env -i {} ways; allocating_static ways; allocating_around unseen'", kExact, workload("allocating")));
  for (const char* said : {"/allocating was started without", "/allocating_static is statically linked",
                           "/allocating_around frees blocks"})
    CHECK_MESSAGE(holds(recorded.outcome.err, said), recorded.outcome.err);
  CHECK(recorded.report["notices"].Size() == 3);
}

TEST_CASE("--heap sees the calls of a module with RTLD_DEEPBIND, and an allocator's own") {
  need("libjemalloc2");
  const Counts allocated{{"host_allocates", 5}, {"module_leaks", 3}, {"by_mallocx", 3}};
  const Recorded deep = record(kExact + "-- allocating_around deep " + workload("allocating_around_module.so"));
  CHECK(units(deep.report, "live_bytes", allocated) == Counts{{"module_leaks", 3}});
  const TempDir directory;
  must(fmt::format("gcc -D_GNU_SOURCE -fno-builtin {} -Wl,-z,now,--no-as-needed -l:libjemalloc.so.2 -o program",
                   source_path("tests/workloads/allocating/around.c")),
       directory.path());
  const Recorded own = record(directory, kExact + "-- ./program jemalloc");
  CHECK(units(own.report, "allocated_bytes", allocated) == Counts{{"host_allocates", 5}, {"by_mallocx", 3}});
  CHECK(units(own.report, "live_bytes", allocated) == Counts{{"by_mallocx", 2}});
}

TEST_CASE("--heap counts a large mapping by what is touched, and the rest as reserved") {
  // The program measures as it exits, and the collector while it runs.
  for (const char* arguments : {"-- allocating reserve 0", "-d 1 -- allocating reserve 100"}) {
    INFO(arguments);
    const Recorded recorded = record(std::string("--heap ") + arguments);
    const Counts touched{{"reserves_an_arena", 20 * 16}, {"maps_for_a_moment", 8 * 16}};
    CHECK(units(recorded.report, "allocated_bytes", touched) == touched);
    CHECK(units(recorded.report, "peak_bytes", touched) == touched);
    CHECK(units(recorded.report, "live_bytes", touched) == Counts{{"reserves_an_arena", 20 * 16}});
    CHECK(bytes_of(recorded.report, "reserves_an_arena", "live_blocks") == 1);
    CHECK(bytes_of(recorded.report, "reserves_an_arena", "reserved_bytes") == 1004 << 20);
  }
}

TEST_CASE("the files of a command that starts other processes are one series") {
  const TempDir directory;
  spit(directory / "a.c", R"(#include <stdlib.h>
    #include <string.h>
    int main(void) {
      char* block = memset(malloc(1 << 20), 1, 1 << 20);
      for (int i = 0; i < 4; ++i) system("sleep 0.3");
      free(block);
    })");
  must("cc -w a.c && mkdir f && skewless record --heap --heap-interval 64K --every 0.3 -o f/p.skl -- ./a.out",
       directory.path());
  const Json report = parse_json(must("skewless report f --json", directory.path()));
  CHECK(report["heap_total"]["peak_bytes"].GetUint64() >= kMiB);
  CHECK(report["heap_total"]["live_bytes"].GetUint64() < kMiB);
}

TEST_CASE("each profile of --every and --last has all that is live, and only its own allocations") {
  const Counts old{{"leaks_at_the_start", 200}, {"warms_up", 50}};
  const Counts leak{{"leaks_at_the_start", 200}};
  for (const char* window : {"--every 1h", "--last 0.5"}) {
    INFO(window);
    const TempDir directory;
    BackgroundRecord recorder(directory, kExact + window + " -- allocating serve 100");
    int number = 0;
    const auto next_profile = [&] {
      recorder.signal(SIGUSR2);
      const std::string path = directory / fmt::format("profile.{}.skl", ++number);
      wait_for_file(path);
      return open_recording(path).report;
    };
    const auto is_later = [&](const Json& report) {
      return units(report, "allocated_bytes", old).empty() &&
             counts_by(report["heap"], "function", "allocated_bytes").contains("fills_the_cache");
    };
    Json report;
    wait_until([&] { return is_later(report = next_profile()); });
    CHECK(units(report, "live_bytes", old) == old);
    CHECK(bytes_of(report, "fills_the_cache", "live_bytes") <= 5 * kUnit);
    spit(directory / "cool", "");
    wait_until([&] { return units(report = next_profile(), "live_bytes", old) != old; });
    CHECK(units(report, "live_bytes", old) == leak);
    // The window of --last may have moved past the release.
    if (std::string_view(window).starts_with("--every")) CHECK(units(report, "peak_bytes", old) == old);
    const Stacks live(
        must(fmt::format("skewless export profile.{}.skl --heap live --format folded", number), directory.path()));
    CHECK(live.through("leaks_at_the_start").share_complete() == 1);
    must(fmt::format("skewless export profile.{0}.skl -o p.html && skewless report profile.{0}.skl --by stack", number),
         directory.path());
  }
}

TEST_CASE("--heap names the line of a script, beside CPU time") {
  const TempDir directory;
  spit(
      directory / "app.py",
      "kept = []\ndef hoard():\n    kept.append(bytes(1 << 24))\nsum(range(5_000_000))\nfor _ in range(10): hoard()\n");
  const Recorded recorded = record(directory, "-e cpu-clock --heap -- /usr/bin/python3 app.py");
  CHECK(text(recorded.report["event"]) == "cpu-clock");
  CHECK(recorded.samples("recorded") > 10);
  const Json scripts = parse_json(must("skewless report --json --event heap --frames script", directory.path()));
  CHECK(text(scripts["heap"][0]["function"]) == "hoard");
  CHECK(scripts["lines"][0]["line"].GetInt() == 3);
  CHECK(scripts["heap"][0]["peak_bytes"].GetDouble() == doctest::Approx(10 << 24).epsilon(0.01));
}

}  // namespace
}  // namespace skewless::test::heap_test
