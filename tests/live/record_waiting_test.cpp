#include <doctest/doctest.h>

#include <cmath>
#include <sstream>

#include "support/recorder.h"
#include "support/records.h"
#include "support/stolen_time.h"

namespace skewless::test::record_waiting_test {
namespace {

bool waits(const FoldedStack& stack) { return stack.frames.back() == "[off-cpu]"; }
double seconds_in(const Stacks& stacks) { return static_cast<double>(stacks.count()) / 997; }

TEST_CASE("computing, sleeping and waiting for a lock each show their share under their own stack" *
          doctest::test_suite("alone")) {
  const Recorded profile = undisturbed(0.05, [] { return record("--off-cpu -- waiting shares 2"); });
  const Stacks thread = profile.stacks.where([](const FoldedStack& stack) { return stack.thread == "waiting"; });
  INFO(thread.text());
  // The program times its own parts: on a busy machine they stray from 30, 50 and 20%.
  double compute = 0, doze = 0, lock = 0;
  std::istringstream(profile.outcome.out) >> compute >> doze >> lock;
  for (const auto& [function, seconds] : {std::pair("compute", compute), {"doze", doze}, {"wait_for_lock", lock}})
    CHECK(std::abs(thread.share_with({"main", function}) - seconds / (compute + doze + lock)) < 0.03);
  CHECK(thread.through("doze").share(waits) > 0.98);
  CHECK(thread.through("doze").through("[blocked]").share([](const FoldedStack& stack) {
    return stack.has("do_nanosleep_[k]") && stack.has_exactly({"__schedule_[k]", "[blocked]"});
  }) > 0.99);
  CHECK(seconds_in(thread.through("doze").through("[blocked]")) > 0.8 * doze);
  CHECK(thread.through("compute").through("[blocked]").count() == 0);
}

TEST_CASE("a thread that shares its CPU shows as preempted, not blocked") {
  const Stacks stacks =
      record("--off-cpu -- taskset -c 0 sh -c 'shares 0.3 & shares 0.3; wait'").stacks.through("sixty");
  CHECK(stacks.through("[preempted]").count() > 250);
  CHECK(stacks.through("[blocked]").count() == 0);
  CHECK(stacks.share_with({"main", "sixty"}) == 1);
}

TEST_CASE("waits far shorter than a period add up to the time that they took" * doctest::test_suite("alone")) {
  std::string prefix;
  SUBCASE("walked as they end") {}
  SUBCASE("walked as they begin") { prefix = "SKEWLESS_ASSUME_KERNEL=6.6"; }
  const TempDir directory;
  const Recorded profile =
      undisturbed(0.03, [&] { return record(directory, "--off-cpu -- taskset -c 0 waiting ping-pong 2", prefix); });
  const Stacks rally = profile.stacks.through("rally");
  CHECK(std::abs(seconds_in(rally) / std::stod(profile.outcome.out) - 1) < 0.08);
  CHECK(rally.share(waits) > 0.3);
  // Hundreds of thousands of switches, and records for fewer than one in each period of each thread.
  CHECK(profile.report["waits"]["recorded"].GetUint64() < 2 * 2 * 997 * 1.1);
}

TEST_CASE("a thread whose stack is slow to walk loses no time to the thread that runs next" *
          doctest::test_suite("alone")) {
  // Batch threads do not preempt each other, so both switches cost the scheduler the same.
  const Recorded profile =
      undisturbed(0.03, [] { return record("--off-cpu -- chrt -b 0 taskset -c 0 waiting deep-ping-pong 2"); });
  const double seconds = std::stod(profile.outcome.out);
  for (const char* function : {"deep_rally", "partner"})
    CHECK(std::abs(seconds_in(profile.stacks.through(function)) / seconds - 1) < 0.08);
}

TEST_CASE("a Go program loses no sample and no wait as it starts" * doctest::test_suite("alone")) {
  need("golang-go");
  const TempDir directory;
  spit(directory / "main.go", R"(package main
    import ("io"; "net"; "net/http"; "time")
    func main() {
      listener, _ := net.Listen("tcp", "127.0.0.1:0")
      go http.Serve(listener, http.NotFoundHandler())
      for end := time.Now().Add(250 * time.Millisecond); time.Now().Before(end); {
        reply, _ := http.Get("http://" + listener.Addr().String())
        io.ReadAll(reply.Body)
        reply.Body.Close()
      }
    })");
  must("GOCACHE=$PWD/cache go build -o server main.go", directory.path());
  for (int run = 0; run < 5; ++run) {
    // Without the cache, its table takes longest.
    must("SKEWLESS_CACHE= skewless record --off-cpu -o p.skl -- ./server", directory.path());
    // Goroutines are read as they run, so some of these busy ones change meanwhile.
    for (const recording::Loss& loss : records_in<recording::Loss>(directory / "p.skl"))
      CHECK(name_of(loss.kind) == "task_stacks");
    CHECK(!records_in<recording::Wait>(directory / "p.skl").empty());
  }
}

TEST_CASE("a thread that sleeps through the whole capture is shown with its stack") {
  std::string command = "exec sleep 1000";
  SUBCASE("in Debian's sleep") {}
  SUBCASE("in code with frame pointers") { command = "exec sleeper_with_frame_pointers"; }
  const Background target(command);
  wait_until([&] { return slurp(fmt::format("/proc/{}/wchan", target.pid())).find("nanosleep") != std::string::npos; });
  const Recorded profile = record(fmt::format("--off-cpu -d 0.5 -p {}", target.pid()));
  INFO(profile.stacks.text());
  CHECK(std::abs(seconds_in(profile.stacks) - profile.report["capture"]["seconds"].GetDouble()) < 0.02);
  CHECK(profile.stacks.share([](const FoldedStack& stack) {
    return stack.is_complete() && waits(stack) && stack.has("nanosleep");
  }) == 1);
}

TEST_CASE("waits on a CPU that is not sampled are left out") {
  const Background target("exec taskset -c 1 waiting shares 1000");
  wait_until([&] { return slurp(fmt::format("/proc/{}/comm", target.pid())) == "waiting\n"; });
  CHECK(record(fmt::format("--off-cpu --cpu 0 -d 0.3 -p {}", target.pid())).stacks.count() == 0);
  CHECK(record(fmt::format("--off-cpu --cpu 1 -d 0.3 -p {}", target.pid())).stacks.share(waits) > 0.5);
}

TEST_CASE("in a PID namespace, threads that have ended are no longer followed") {
  const TempDir directory;
  // Once its threads are gone, the workload's shell counts the entries of its own recorder's map.
  spit(directory / "count", R"(waiting short-threads 0.3
for id in $(sed -n 's/^map_id:\s*//p' /proc/$PPID/fdinfo/*); do
  if bpftool map show id "$id" | grep -q 'name waiters'; then bpftool map dump id "$id" | grep -c ^key; fi
done)");
  const Recorded profile =
      record(directory, "--off-cpu -- sh count", "PATH=$PATH:/usr/sbin unshare --pid --fork --mount-proc");
  std::istringstream out(profile.outcome.out);
  int threads = 0, entries = 0;
  out >> threads >> entries;
  CHECK(threads >= 50);
  CHECK(entries > 0);
  CHECK(entries < 10);
}

}  // namespace
}  // namespace skewless::test::record_waiting_test
