// The step at every instruction of a program, against libdw's unwinder and against the calls that were seen to happen.
#include <set>

#include "replay/stepped_process.h"
#include "support/builds.h"

namespace skewless::test::step_test {
namespace {

std::vector<std::string> through_hard_stacks(const std::string& program) {
  return {program,      "0",       "prologues",       "stubs",   "vdso",
          "odd_frames", "handler", "nested_handlers", "library", "last_call"};
}

// The return addresses of the calls in progress, from watching each instruction. It needs no unwind information.
class CallsInProgress {
 public:
  explicit CallsInProgress(std::vector<Address> outer) : returns_(std::move(outer)) {}

  void follow(const skl_registers& before, const SteppedProcess& process) {
    const skl_registers& now = process.registers();
    const Address sp = now.by_dwarf_number[SKL_REGISTER_SP];
    const Address sp_before = before.by_dwarf_number[SKL_REGISTER_SP];
    const Address link = SKL_ARM64 ? skl_strip_signature(now.by_dwarf_number[SKL_REGISTER_LINK]) : process.word_at(sp);
    constexpr std::uint64_t kLongestCall = 8;
    const auto opcode = static_cast<std::uint32_t>(process.word_at(before.pc));
    const bool is_call = SKL_ARM64 ? opcode >> 26 == 0x25 || opcode >> 16 == 0xd63f
                                   : sp == sp_before - 8 && link - before.pc <= kLongestCall && link > before.pc;
    const bool is_return = SKL_ARM64 ? opcode >> 16 == 0xd65f : sp == sp_before + 8;
    if (process.entered_handler()) {
      returns_.insert(returns_.end(), {before.pc + 1, link});
      interrupted_.push_back({before.pc, returns_.size() - 2});
    } else if (!interrupted_.empty() && returns_.size() == interrupted_.back().depth + 1 &&
               now.pc == interrupted_.back().pc) {
      returns_.pop_back();
      interrupted_.pop_back();
    } else if (is_call && now.pc != before.pc) {
      returns_.push_back(link);
    } else if (is_return && !returns_.empty() && now.pc == returns_.back()) {
      returns_.pop_back();
    }
  }

  std::vector<Address> frames(Address pc) const {
    std::vector<Address> frames{pc};
    for (auto address = returns_.rbegin(); address != returns_.rend(); ++address) frames.push_back(*address - 1);
    return frames;
  }

 private:
  struct Interruption {
    Address pc;
    std::size_t depth;
  };
  std::vector<Address> returns_;
  std::vector<Interruption> interrupted_;
};

// Steps from the stop that the process is at to its exit. Gives the number of stops.
std::size_t check_against_calls(SteppedProcess& process) {
  const Walked first = process.walk();
  REQUIRE(first.end == SKL_END_COMPLETE);
  std::vector<Address> outer;
  for (std::size_t i = first.frames.size(); i > 1; --i) outer.push_back(first.frames[i - 1] + 1);
  CallsInProgress calls(outer);
  std::size_t stops = 0;
  std::size_t failures = 0;
  constexpr int kWalksPerInstruction = 3;
  std::map<Address, int> visits;
  for (skl_registers before = process.registers(); failures < 3 && process.step(); before = process.registers()) {
    calls.follow(before, process);
    ++stops;
    if (++visits[process.registers().pc] > kWalksPerInstruction) continue;
    const Walked ours = process.walk();
    const std::vector<Address> expected = calls.frames(process.registers().pc);
    if (ours.end == SKL_END_COMPLETE && ours.frames == expected) continue;
    ++failures;
    FAIL_CHECK("end ", ours.end, process.describe(ours.frames), "\nnot", process.describe(expected));
  }
  return stops;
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

TEST_CASE("the dynamic linker's start-up and a program's constructors have whole stacks" *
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
