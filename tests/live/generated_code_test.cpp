#include <doctest/doctest.h>

#include "support/recorded.h"

namespace skewless::test::generated_code_test {
namespace {

// In namespaces of its own, so that its /tmp and its pid are not ours.
Stacks record_generated(const std::string& mode, const std::string& program = "generated_code") {
  const TempDir folder;
  return record(folder, fmt::format("-- unshare --mount --pid --fork --mount-proc sh -c "
                                    "'cp \"$(command -v {0})\" . && mount -t tmpfs none /tmp && exec ./{0} {1}'",
                                    program, mode))
      .stacks;
}

TEST_CASE("JIT frames between native ones are named for their time when an address is used again") {
  for (const std::string mode : {"map", "dump"}) {
    const Stacks stacks = record_generated(mode);
    INFO(mode, stacks.text());
    // A perf map has no times, so its changes are known only to the nearest look at it.
    const Stacks sure = stacks.where([&](const FoldedStack& stack) { return !stack.has("[replaced code]"); });
    CHECK(sure.through("spin_first").share_with({"main", "run_first", "first_code", "spin_first"}) == 1);
    CHECK(sure.through("spin_second").share_with({"main", "run_second", "second_code", "spin_second"}) == 1);
    CHECK(stacks.count() - sure.count() <= (mode == "map" ? stacks.count() / 2 : 0));
  }
}

TEST_CASE("a perf map from after an exec names nothing before it") {
  const Stacks stacks = record_generated("exec-at-once");
  INFO(stacks.text());
  CHECK(stacks.through("spin_first").count() > 0);
  CHECK(stacks.through("spin_first").through("second_code").count() == 0);
  CHECK(stacks.through("spin_second").through("first_code").count() == 0);
}

TEST_CASE("a perf map from before an exec names nothing after it") {
  const Stacks stacks = record_generated("exec");
  INFO(stacks.text());
  CHECK(stacks.through("spin_first").share_with({"run_first", "first_code", "spin_first"}) == 1);
  CHECK(stacks.through("spin_second").share_complete() == 1);
  CHECK(stacks.through("spin_second").through("first_code").count() == 0);
}

#ifdef __x86_64__
TEST_CASE("generated code that runs without a frame pointer of its own skips no caller") {
  const Stacks stacks = record_generated("named", "generated_frames");
  INFO(stacks.text());
  for (const char* callee : {"leaf", "saves_register", "small", "framed"}) {
    // The collector cannot look at the code of a process that has gone.
    const Stacks through = stacks.through(callee);
    CHECK(through.share_complete() > 0.9);
    CHECK(through.where(&FoldedStack::is_complete).share([&](const FoldedStack& stack) {
      return stack.has_exactly({"main", "outer", "middle", callee}) ||
             stack.has_exactly({"main", "outer", "middle", "small", "framed"});
    }) == 1);
  }
}
#endif

TEST_CASE("time in the vDSO is named") {
  const Stacks stacks = record("-- perl -MTime::HiRes=clock_gettime -e 'clock_gettime(1) for 1..1500000'").stacks;
  INFO(stacks.text());
  CHECK(stacks.through("__vdso_clock_gettime").count() > 0);
}

}  // namespace
}  // namespace skewless::test::generated_code_test
