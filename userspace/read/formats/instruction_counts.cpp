#include "read/formats/instruction_counts.h"

#include <algorithm>

namespace skewless::formats {
namespace {

constexpr int kPasses = 3;
// As evidence of how often a call ran, its callee counts for so many instructions.
constexpr double kInstructionsOfCallee = 12;

FileOffset offset_of(const symbols::CompiledFunction& function, ElfAddress address) {
  return function.start + (address - function.instructions.front().address);
}

}  // namespace

InstructionCounts::InstructionCounts(const profile::Profile& profile, const OptimizedBinary& binary,
                                     const Options& options) {
  gather_samples(profile, binary);
  std::vector<FileOffset> offsets;
  offsets.reserve(self_.size() + calls_.size());
  for (const auto& [offset, samples] : self_) offsets.push_back(offset);
  for (const auto& [call, samples] : calls_) offsets.push_back(call.second);
  auto decoded = symbols::decode_functions(binary.module, offsets, options.symbolize);
  if (!decoded)
    fail("{} is gone, or is not the one that ran. Give the file that ran with --binary PATH.", binary.module.path);
  functions_ = std::move(*decoded);
  time_called_.resize(functions_.size());
  for (const auto& [call, samples] : calls_)
    if (const auto callee = function_at(call.second)) time_called_[*callee] += samples;
  // A caller that does little but call has few samples of its own, or none, so the later passes also ask its callees.
  for (int pass = 0; pass < kPasses; ++pass) {
    std::vector<std::vector<double>> executions(functions_.size());
    for (std::size_t function = 0; function < functions_.size(); ++function)
      executions[function] = analysis::execution_counts(functions_[function].instructions, evidence_of(function));
    executions_ = std::move(executions);
  }
  find_tail_callees();
}

double InstructionCounts::self_samples(std::size_t function, std::size_t instruction) const {
  const symbols::CompiledFunction& own = functions_[function];
  const auto found = self_.find(offset_of(own, own.instructions[instruction].address));
  return found == self_.end() ? 0 : found->second;
}

InstructionCounts::ByFunction InstructionCounts::indirect_callees(std::size_t function, std::size_t instruction) const {
  using unwind::Instruction;
  const Instruction& own = functions_[function].instructions[instruction];
  if (own.flow == Instruction::call && own.target == 0) return entries_from(functions_[function], own);
  if (own.flow == Instruction::computed_jump || own.flow == Instruction::linkage_jump) return tail_callees_[function];
  return {};
}

void InstructionCounts::gather_samples(const profile::Profile& profile, const OptimizedBinary& binary) {
  std::vector<double> totals(profile.stacks.size());
  for (const profile::Tally& tally : profile.tallies) {
    if (tally.waiting) continue;
    const double samples = static_cast<double>(tally.periods) / static_cast<double>(profile.account.event.per_sample);
    totals[tally.stack] += samples;
    const profile::Location& location = profile.locations[profile.stacks[tally.stack].location];
    if (binary.holds(location)) self_[location.offset] += samples;
  }
  for (std::size_t id = totals.size() - 1; id > 0; --id) {
    const profile::Stack& stack = profile.stacks[id];
    totals[stack.caller] += totals[id];
    const profile::Location& callee = profile.locations[stack.location];
    const profile::Location& caller = profile.locations[profile.stacks[stack.caller].location];
    if (totals[id] > 0 && binary.holds(callee))
      calls_[{stack.caller != 0 && binary.holds(caller) ? caller.offset : 0, callee.offset}] += totals[id];
  }
}

std::optional<std::size_t> InstructionCounts::function_at(FileOffset offset) const {
  const auto after = std::ranges::upper_bound(functions_, offset, {}, &symbols::CompiledFunction::start);
  if (after == functions_.begin()) return std::nullopt;
  const unwind::Instruction& last = after[-1].instructions.back();
  if (offset >= offset_of(after[-1], last.address) + last.size) return std::nullopt;
  return static_cast<std::size_t>(after - functions_.begin()) - 1;
}

std::optional<std::size_t> InstructionCounts::direct_callee(const symbols::CompiledFunction& caller,
                                                            const unwind::Instruction& call) const {
  return call.target == 0 ? std::nullopt : function_at(offset_of(caller, call.target));
}

// Stacks tell which part of a function's time came from this call, and that part of its entries is taken to.
InstructionCounts::ByFunction InstructionCounts::entries_from(const symbols::CompiledFunction& caller,
                                                              const unwind::Instruction& call) const {
  const FileOffset last_byte = offset_of(caller, call.address) + call.size - 1;
  ByFunction entries;
  for (auto at = calls_.lower_bound({last_byte, 0}); at != calls_.end() && at->first.first == last_byte; ++at)
    if (const auto callee = function_at(at->first.second))
      entries[*callee] += executions_[*callee].front() * at->second / time_called_[*callee];
  return entries;
}

std::vector<analysis::Evidence> InstructionCounts::evidence_of(std::size_t function) const {
  const symbols::CompiledFunction& own = functions_[function];
  std::vector<analysis::Evidence> all;
  for (const unwind::Instruction& instruction : own.instructions) {
    analysis::Evidence& evidence = all.emplace_back(analysis::Evidence{self_samples(function, all.size())});
    if (executions_.empty() || instruction.flow != unwind::Instruction::call) continue;
    // After a tail call, the stack shows another function than the one that was called.
    const auto direct = direct_callee(own, instruction);
    double entries = 0;
    for (const auto& [callee, count] : entries_from(own, instruction))
      if (instruction.target == 0 || callee == direct) entries += count;
    if (entries == 0) continue;
    evidence.samples += entries * kInstructionsOfCallee;
    evidence.cost += kInstructionsOfCallee;
  }
  return all;
}

// Where a stack shows another function than the one that was called, that one jumped to it: through a pointer, unless
// one of its instructions has it for its target.
void InstructionCounts::find_tail_callees() {
  tail_callees_.resize(functions_.size());
  for (const symbols::CompiledFunction& caller : functions_)
    for (const unwind::Instruction& call : caller.instructions)
      if (const auto called = call.flow == unwind::Instruction::call ? direct_callee(caller, call) : std::nullopt)
        for (const auto& [shown, count] : entries_from(caller, call))
          if (shown != *called) tail_callees_[*called][shown] += count;
  for (std::size_t function = 0; function < functions_.size(); ++function)
    for (const unwind::Instruction& instruction : functions_[function].instructions)
      if (const auto callee = direct_callee(functions_[function], instruction)) tail_callees_[function].erase(*callee);
}

}  // namespace skewless::formats
