// How often each instruction of a program ran, and what its indirect calls reached, as samples and their stacks tell.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "read/analysis/execution_counts.h"
#include "read/formats/optimized_binary.h"
#include "read/symbols/compiled_functions.h"

namespace skewless::formats {

// Functions are indexes into `functions()`, and instructions into a function's. Counts are in samples.
class InstructionCounts {
 public:
  using ByFunction = std::map<std::size_t, double>;

  // Throws if the binary's file is not the one that ran.
  InstructionCounts(const profile::Profile& profile, const OptimizedBinary& binary, const Options& options);

  // Those on a sampled stack, in the order of the file.
  const std::vector<symbols::CompiledFunction>& functions() const { return functions_; }
  std::span<const double> executions(std::size_t function) const { return executions_[function]; }
  double self_samples(std::size_t function, std::size_t instruction) const;
  // The entries that an indirect call or tail call made. It is empty for any other instruction.
  ByFunction indirect_callees(std::size_t function, std::size_t instruction) const;

 private:
  void gather_samples(const profile::Profile& profile, const OptimizedBinary& binary);
  std::optional<std::size_t> function_at(FileOffset offset) const;
  std::optional<std::size_t> direct_callee(const symbols::CompiledFunction& caller,
                                           const unwind::Instruction& call) const;
  ByFunction entries_from(const symbols::CompiledFunction& caller, const unwind::Instruction& call) const;
  std::vector<analysis::Evidence> evidence_of(std::size_t function) const;
  void find_tail_callees();

  std::map<FileOffset, double> self_;
  // Samples, by the call's last byte and a place in its callee.
  std::map<std::pair<FileOffset, FileOffset>, double> calls_;
  std::vector<symbols::CompiledFunction> functions_;
  // For each of those.
  std::vector<std::vector<double>> executions_;
  std::vector<double> time_called_;
  std::vector<ByFunction> tail_callees_;  // of its indirect jumps
};

}  // namespace skewless::formats
