// The step at every instruction of a program, against libdw's unwinder and against the calls that were seen to happen.
#include <set>

#include "replay/calls_in_progress.h"
#include "support/builds.h"

namespace skewless::test::step_test {
namespace {

std::vector<std::string> through_hard_stacks(const std::string& program) {
  return {program,      "0",       "prologues",       "stubs",   "vdso",
          "odd_frames", "handler", "nested_handlers", "library", "last_call"};
}

TEST_CASE("at every instruction, the step gives the frames of libdw's unwinder") {
  SteppedProcess process(through_hard_stacks(workload("hard_stacks")));
  process.run_to_main();
  const Address outermost = process.walk_with_libdw().back();
  REQUIRE(process.name_of(outermost) == "_start");
  std::size_t stops = 0;
  std::size_t compared = 0;
  std::set<Address> leaves;
  do {
    ++stops;
    // libdw has no answer in code without CFI, such as the start files'. The next test covers those stops.
    std::vector<Address> expected = process.walk_with_libdw();
    if (expected.back() != outermost || !process.has_cfi(expected)) continue;
    ++compared;
    leaves.insert(expected.front());
    const Walked ours = process.walk();
    // libdw takes the address that a signal handler returns to as it is, and not as one after a call.
    const auto is_same = [](Address our, Address their) { return their - our <= 1; };
    if (ours.end != SKL_END_COMPLETE || !std::ranges::equal(ours.frames, expected, is_same))
      FAIL("end ", ours.end, process.describe(ours.frames), "\nnot", process.describe(expected));
  } while (process.step());
  MESSAGE(compared, " of ", stops, " stops compared");
  CHECK(compared > 10'000);

  std::set<std::string> functions;
  for (const Address leaf : leaves) functions.insert(process.name_of(leaf));
  for (const char* name : {"save_registers", "realigned_with_alloca", "huge_frame", "compare", "never_returns"})
    CHECK_MESSAGE(functions.contains(name), name);
}

TEST_CASE("at every instruction, the step gives the calls in progress") {
  SteppedProcess process(through_hard_stacks(workload("hard_stacks")));
  process.run_to_main();
  CHECK(check_against_calls(process) > 10'000);
}

#ifdef __x86_64__
TEST_CASE("at every instruction of generated code, with a frame or without, the step gives the calls in progress") {
  SteppedProcess process({workload("generated_frames")});
  process.run_to_main();
  CHECK(check_against_calls(process) > 100);
}
#endif

TEST_CASE("the dynamic linker's start-up and a program's constructors have complete stacks" *
          doctest::test_suite("full")) {
  SteppedProcess process({workload("hard_stacks")});
  CHECK(check_against_calls(process) > 10'000);
}

TEST_CASE("every way to build a program gives the calls in progress, at every instruction") {
  const TempDir directory;
  for (const Build& build : build_every_way(directory, "hard_stacks.c")) {
    INFO(build.name);
    std::vector<std::string> command{build.path,        "0",        "prologues", "stubs", "odd_frames",
                                     "nested_handlers", "last_call"};
    if (build.is_musl) command = through_hard_stacks(build.path);  // all of musl is without CFI
    SteppedProcess process(command);
    process.run_to_main();
    CHECK(check_against_calls(process) > 500);
  }
}

}  // namespace
}  // namespace skewless::test::step_test
