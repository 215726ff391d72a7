// Checking walks against the calls that a stepped program was seen to make.
#pragma once

#include <map>
#include <vector>

#include "replay/stepped_process.h"

namespace skewless::test {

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

// Steps from the stop that the process is at to the address `last`, or to its exit. Gives the number of stops.
inline std::size_t check_against_calls(SteppedProcess& process, Address last = 0) {
  const Walked first = process.walk();
  REQUIRE(first.end == SKL_END_COMPLETE);
  std::vector<Address> outer;
  for (std::size_t i = first.frames.size(); i > 1; --i) outer.push_back(first.frames[i - 1] + 1);
  CallsInProgress calls(outer);
  std::size_t stops = 0;
  std::size_t failures = 0;
  constexpr int kWalksPerInstruction = 3;
  std::map<Address, int> visits;
  for (skl_registers before = process.registers(); failures < 3 && before.pc != last && process.step();
       before = process.registers()) {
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

}  // namespace skewless::test
