// Sampling where BPF cannot be had. tools/check also runs the tests of stacks, files and processes on this engine.
#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>

#include "support/recorder.h"

namespace skewless::test::perf_engine_test {
namespace {

void check_complete_chain(const Recorded& profile, const std::string& engine, const std::string& notice) {
  INFO(profile.outcome.err);
  CHECK(profile.report["capture"]["engine"].GetString() == engine);
  CHECK(profile.stacks.through("chain_end").count() > 150);
  CHECK(profile.stacks.through("chain_end").share_with({"main", "link_100"}) == 1);
  CHECK(profile.outcome.err.find(notice) != std::string::npos);
}

const std::string kChain = "--engine auto -- chain 0.2";

TEST_CASE("an ordinary user gets complete stacks of their own program, and is told what root would add") {
  const TempDir directory;
  const Recorded profile = record(directory, kChain, as_ordinary_user());
  check_complete_chain(profile, "perf", "Sampling without BPF (permission denied)");
  CHECK(profile.report["capture"]["user_only"].GetBool());

  const Background target("exec " + as_ordinary_user() + " chain 1000");
  wait_until([&] { return slurp(fmt::format("/proc/{}/comm", target.pid())) == "chain\n"; });
  const Stacks attached =
      record(directory, fmt::format("--engine auto -d 0.4 -p {}", target.pid()), as_ordinary_user()).stacks;
  CHECK(attached.through("chain_end").share_with({"main", "link_100"}) == 1);
}

TEST_CASE("an ordinary user gets complete stacks of g++ and xz") {
  need("xz-utils");
  const TempDir directory;
  spit(directory / "source.cpp", "#include <regex>\nstd::regex pattern(\"a\");\n");
  for (const std::string command : {"g++ -fsyntax-only source.cpp", "sh -c 'head -c 1M /usr/bin/perl | xz >packed'"}) {
    const Stacks stacks = record(directory, "--engine perf -- " + command, as_ordinary_user()).stacks;
    INFO(command, stacks.where([](const FoldedStack& stack) { return !stack.is_complete(); }).text());
    CHECK(stacks.share_complete() >= 0.99);
  }
}

TEST_CASE("without BTF, after a rejection, and on kernels that could deadlock, the profile is complete") {
  need("strace");
  const TempDir directory;
  spit(directory / "without-btf", "mount -t tmpfs none /sys/kernel/btf && exec \"$@\"");
  check_complete_chain(record(directory, kChain, "unshare --mount sh without-btf"), "perf", "no BTF");
  // The first few calls, which make the set of targets, succeed.
  check_complete_chain(record(directory, kChain, "strace -o /dev/null -e trace=bpf -e inject=bpf:error=EINVAL:when=8+"),
                       "perf", "rejects the BPF programs");
  check_complete_chain(record(directory, kChain, "SKEWLESS_ASSUME_KERNEL=6.2.0"), "perf", "can deadlock");
  check_complete_chain(record(directory, kChain, "SKEWLESS_ASSUME_KERNEL='6.6.1 PREEMPT_RT'"), "perf", "PREEMPT_RT");
}

TEST_CASE("a rejected optional program costs only what it would have given") {
  const std::string prefix = "REJECTED_PROGRAM=on_exec_or_exit LD_PRELOAD=" + workload("reject_program.so");
  check_complete_chain(record(TempDir(), kChain, prefix), "bpf", "without the optional BPF programs");
}

TEST_CASE("a stack that is deeper than its copy is labelled, and takes no caller from an earlier one") {
  const Recorded profile = record("--engine perf -- two_descents 0.8");
  for (const char* bottom : {"under_left", "under_right"}) {
    const Stacks deepest = profile.stacks.through(bottom);
    INFO(deepest.text());
    CHECK(deepest.share([](const FoldedStack& stack) {
      return stack.frames.front() == "[incomplete: snapshot_limit]" && !stack.has("left") && !stack.has("right");
    }) == 1);
  }
}

TEST_CASE("CPU time in threads that are too short for a clock of their own is counted") {
  const TempDir directory;
  spit(directory / "brief.c", R"(#include <pthread.h>
    void* work(void* none) { for (volatile int i = 0; i < 100000; ++i) continue; return none; }
    int main(void) {
      pthread_t thread;
      for (int i = 0; i < 3000; ++i) pthread_create(&thread, 0, work, 0), pthread_join(thread, 0);
    })");
  must("cc -O1 brief.c -o brief -pthread", directory.path());
  CHECK(holds(record(directory, "--engine perf -F 199 -- ./brief").outcome.err, "of the CPU time"));
  CHECK(!holds(record("--engine perf -- chain 0.3").outcome.err, "of the CPU time"));
}

TEST_CASE("a deep stack whose outer frames were never seen is labelled as cut") {
  const Recorded profile = record("--engine perf -- heavy_stack 200 0.1");
  CHECK(profile.stacks.through("at_bottom").share([](const FoldedStack& stack) {
    return stack.frames.front() == "[incomplete: snapshot_limit]" && std::ranges::count(stack.frames, "descend") > 55;
  }) == 1);
}

TEST_CASE("without BPF too, samples lost while the collector is stopped are counted") {
  const TempDir directory;
  const Background target("exec chain 1000");
  BackgroundRecord recorder(directory, fmt::format("--engine perf -p {}", target.pid()));
  recorder.signal(SIGSTOP);
  let_run(target.pid(), 0.8);
  recorder.signal(SIGCONT);
  recorder.signal(SIGINT);
  recorder.wait();
  const Recorded profile = open_recording(directory / "profile.skl");
  CHECK(profile.samples("lost") > 400);
  CHECK(profile.samples("taken") > 750);
}

}  // namespace
}  // namespace skewless::test::perf_engine_test
