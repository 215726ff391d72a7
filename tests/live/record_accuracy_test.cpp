#include <doctest/doctest.h>

#include <cmath>

#include "support/recorded.h"
#include "support/stolen_time.h"

namespace skewless::test::record_accuracy_test {
namespace {

double ratio(std::uint64_t part, std::uint64_t whole) { return static_cast<double>(part) / static_cast<double>(whole); }

void check_share(const Stacks& stacks, const std::string& function, double expected) {
  const double four_deviations = 4 * std::sqrt(expected * (1 - expected) / static_cast<double>(stacks.count()));
  CHECK_MESSAGE(std::abs(ratio(stacks.through(function).count(), stacks.count()) - expected) < four_deviations,
                function);
}

void check_complete(const Recorded& profile) {
  INFO(profile.stacks.where([](const FoldedStack& stack) { return !stack.is_complete(); }).text());
  CHECK(profile.samples("lost") == 0);
  CHECK(ratio(profile.samples("complete"), profile.samples("recorded")) >= 0.99);
}

void check_complete_in_kernel(const Recorded& profile) {
  check_complete(profile);
  CHECK(ratio(profile.samples("unwound_in_kernel"), profile.samples("recorded")) >= 0.95);
}

Recorded record_complete(const std::string& arguments) {
  Recorded profile = record(arguments);
  check_complete(profile);
  return profile;
}

TEST_CASE("a chain of 200 frames without frame pointers comes out exactly") {
  const Recorded profile = record("-- chain 0.5");
  std::vector<std::string> chain{"main"};
  for (int link = 100; link < 300; ++link) chain.push_back(fmt::format("link_{}", link));
  chain.emplace_back("chain_end");
  const Stacks stacks = profile.stacks.through("chain_end");
  INFO(stacks.text());
  CHECK(stacks.count() > 400);
  CHECK(stacks.share_with(chain) == 1);
  CHECK(stacks.share([](const FoldedStack& stack) { return stack.frames.front() == "_start"; }) == 1);
  // Both ways of walking are in that figure.
  CHECK(profile.samples("unwound_in_kernel") > 0);
  CHECK(profile.samples("unwound_in_kernel") < profile.samples("recorded"));
}

TEST_CASE("samples follow CPU time, in their shares and in their number" * doctest::test_suite("alone")) {
  const Recorded profile = undisturbed(0.01, [] { return record_complete("-- shares 3"); });
  check_share(profile.stacks, "sixty", 0.6);
  check_share(profile.stacks, "thirty", 0.3);
  check_share(profile.stacks, "ten", 0.1);
  const double sampled_seconds = static_cast<double>(profile.samples("recorded")) / 997;
  CHECK(std::abs(sampled_seconds / std::stod(profile.outcome.out) - 1) < 0.03);
}

TEST_CASE("work that repeats every millisecond gets its true shares" * doctest::test_suite("alone")) {
  const Recorded profile = undisturbed(0.01, [] { return record_complete("-- rhythm 2"); });
  check_share(profile.stacks, "early", 0.7);
  check_share(profile.stacks, "late", 0.3);
}

TEST_CASE("a loop of work and short sleeps cannot hide between the ticks" * doctest::test_suite("alone")) {
  // Each cycle is a little longer than some of the periods that the clock draws, or than a fraction of them.
  double sampled = 0, worked = 0;
  for (const char* microseconds : {"500 400", "300 600", "100 140"}) {
    const Recorded profile = undisturbed(0.02, [&] { return record(fmt::format("-- naps 1.5 {}", microseconds)); });
    sampled += static_cast<double>(profile.stacks.through("work").count()) / 997;
    worked += std::stod(profile.outcome.out);
  }
  CHECK(std::abs(sampled / worked - 1) < 0.15);
}

TEST_CASE("Debian's xz has complete stacks, walked in the kernel") {
  need("xz-utils");
  check_complete_in_kernel(record("-d 5 -- xz -T2 </dev/urandom >/dev/null"));
}

TEST_CASE("Debian's python3 has complete stacks, walked in the kernel") {
  need("python3");
  check_complete_in_kernel(record(R"(-d 5 -- /usr/bin/python3 -c '
import json, re, zlib
while True:
    text = json.dumps([{"n": n, "s": str(n) * 3} for n in range(2000)])
    sorted(re.findall(r"\d+", text)), json.loads(text), zlib.compress(text.encode())')"));
}

TEST_CASE("a g++ build has complete stacks") {
  const Recorded profile = record(fmt::format(
      "-- g++ -O2 -std=c++20 -c -I'{0}' '{0}'/core/base/{{error,files,user}}.cpp", source_path("userspace")));
  check_complete(profile);
  CHECK(profile.stacks.share([](const FoldedStack& stack) { return stack.thread == "cc1plus"; }) > 0.8);
}

TEST_CASE("500 processes of 5 ms each are sampled in proportion, complete and named" * doctest::test_suite("alone")) {
  need("libc6-dbg");
  const Stacks working = undisturbed(0.05, [] {
    const Recorded profile = record_complete("-- lives spawn 500");
    CHECK(ratio(profile.report["frames"]["unnamed"].GetUint64(), profile.report["frames"]["total"].GetUint64()) <=
          0.01);
    Stacks stacks = profile.stacks.through("in_child");
    CHECK(stacks.share_with({"main", "work", "in_child"}) >= 0.99);
    return stacks;
  });
  // Each overshoots its 5 ms by a part of one turn of its loop.
  CHECK(working.count() > 2500 * 0.95);
  CHECK(working.count() < 2500 * 1.15);
}

TEST_CASE("--unwind leaf and --unwind fp label what they cannot know") {
  const Recorded leaf = record("--unwind leaf -- chain 0.2");
  CHECK(leaf.stacks.through("chain_end").share([](const FoldedStack& stack) {
    return stack.frames.front() == "[incomplete: leaf_only]" && !stack.has("link_299");
  }) == 1);

  const TempDir directory;
  must(fmt::format("gcc -O1 -fno-omit-frame-pointer '{}' -o framed", source_path("tests/workloads/chain.c")),
       directory.path());
  const Stacks stacks = record(directory, "--unwind fp -- ./framed 0.2").stacks.through("chain_end");
  CHECK(stacks.share([](const FoldedStack& stack) {
    return stack.frames.front() == "[incomplete: frame_pointers]" &&
           stack.has_in_order({"main", "link_100", "link_299"});
  }) > 0.95);

  // On a kernel where reading a stack may hang, its own walk takes over, up to its own depth.
  const Recorded fallback = record(directory, "--engine bpf -- ./framed 0.2", "SKEWLESS_ASSUME_KERNEL=6.2.0");
  CHECK(fallback.outcome.err.find("can deadlock") != std::string::npos);
  CHECK(fallback.stacks.through("chain_end").share([](const FoldedStack& stack) {
    return !stack.is_complete() && stack.has_exactly({"link_298", "link_299", "chain_end"});
  }) > 0.95);
}

}  // namespace
}  // namespace skewless::test::record_accuracy_test
