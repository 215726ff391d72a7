#include <doctest/doctest.h>

#include "support/recorded.h"

namespace skewless::test::generated_code_test {
namespace {

// In namespaces of its own, so that its /tmp and its pid are not ours.
Stacks record_generated(const std::string& mode) {
  const TempDir folder;
  return record(folder,
                fmt::format(
                    "-- unshare --mount --pid --fork --mount-proc sh -c "
                    "'cp \"$(command -v generated_code)\" . && mount -t tmpfs none /tmp && exec ./generated_code {}'",
                    mode))
      .stacks;
}

TEST_CASE("JIT frames between native ones are named for their time when an address is used again") {
  for (const char* mode : {"map", "dump"}) {
    const Stacks stacks = record_generated(mode);
    INFO(std::string(mode), stacks.text());
    CHECK(stacks.through("spin_first").share_with({"main", "run_first", "first_code", "spin_first"}) == 1);
    CHECK(stacks.through("spin_second").share_with({"main", "run_second", "second_code", "spin_second"}) == 1);
  }
}

TEST_CASE("a perf map from before an exec names nothing after it") {
  const Stacks stacks = record_generated("exec");
  INFO(stacks.text());
  CHECK(stacks.through("spin_first").share_with({"run_first", "first_code", "spin_first"}) == 1);
  CHECK(stacks.through("spin_second").share_complete() == 1);
  CHECK(stacks.through("spin_second").through("first_code").count() == 0);
}

TEST_CASE("time in the vDSO is named") {
  const Stacks stacks = record("-- perl -MTime::HiRes=clock_gettime -e 'clock_gettime(1) for 1..1500000'").stacks;
  INFO(stacks.text());
  CHECK(stacks.through("__vdso_clock_gettime").count() > 0);
}

}  // namespace
}  // namespace skewless::test::generated_code_test
