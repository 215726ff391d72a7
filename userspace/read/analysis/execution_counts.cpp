// Time is no count of executions. A CPU retires several instructions at once, so a short block may get no sample
// however often it runs, and one cache miss gets as many as a hundred additions. But what enters a block must leave it.
// So this looks for the flow through the function's blocks that fits their samples best.
#include "read/analysis/execution_counts.h"

#include <algorithm>
#include <cmath>

namespace skewless::analysis {
namespace {

using unwind::Instruction;

// These were chosen against exact counts from Callgrind, for branch probabilities and the extent of the hot code.
constexpr int kSteps = 100;
constexpr double kFirstRate = 2;
constexpr double kCostOfHalfWeight = 20;  // instructions

struct Block {
  std::size_t first = 0;  // instruction
  std::size_t end = 0;
  double samples = 0;
  double cost = 0;
  std::vector<std::size_t> in, out;  // edges
};

class Graph {
 public:
  Graph(std::span<const Instruction> code, std::span<const Evidence> evidence) : code_(code), evidence_(evidence) {
    cut_into_blocks();
    connect();
  }

  std::vector<double> counts() {
    double samples = 0;
    for (const Block& block : blocks_) samples += block.samples;
    std::ranges::fill(flows_, samples / static_cast<double>(code_.size()) / 2);
    for (int step = 0; step < kSteps; ++step) {
      for (const Block& block : blocks_) approach_samples(block, kFirstRate * (kSteps - step) / kSteps);
      for (int sweep = 0; sweep < 2; ++sweep) {
        for (const Block& block : blocks_) balance(block);
        for (auto block = blocks_.rbegin(); block != blocks_.rend(); ++block) balance(*block);
      }
    }
    std::vector<double> found(code_.size());
    for (const Block& block : blocks_)
      for (std::size_t at = block.first; at < block.end; ++at) found[at] = sum(block.in);
    return found;
  }

 private:
  static bool falls_through(const Instruction& instruction) { return instruction.flow <= Instruction::branch; }

  // The index of the instruction that it jumps to, or the number of instructions if that lies elsewhere.
  std::size_t target_of(const Instruction& instruction) const {
    const auto found = std::ranges::lower_bound(code_, instruction.target, {}, &Instruction::address);
    return found != code_.end() && found->address == instruction.target
               ? static_cast<std::size_t>(found - code_.begin())
               : code_.size();
  }

  void cut_into_blocks() {
    std::vector<bool> is_target(code_.size() + 1);
    for (const Instruction& instruction : code_)
      if (instruction.flow == Instruction::branch || instruction.flow == Instruction::jump)
        is_target[target_of(instruction)] = true;
    block_of_.resize(code_.size() + 1);
    bool reached = false;
    for (std::size_t at = 0; at < code_.size(); ++at) {
      if (!reached && at != 0 && !is_target[at] && code_[at].flow == Instruction::padding) continue;
      if (!reached || is_target[at] || code_[at - 1].flow == Instruction::branch) blocks_.push_back({at});
      blocks_.back().end = at + 1;
      blocks_.back().samples += evidence_[at].samples;
      blocks_.back().cost += evidence_[at].cost;
      block_of_[at] = blocks_.size() - 1;
      reached = falls_through(code_[at]);
    }
  }

  void add_edge(std::size_t from, std::size_t to) {
    blocks_[from].out.push_back(flows_.size());
    blocks_[to].in.push_back(flows_.size());
    flows_.push_back(0);
  }

  // Two blocks without code stand for the callers and for the function's jump tables.
  void connect() {
    const std::size_t outside = block_of_.back() = blocks_.size();
    const std::size_t tables = outside + 1;
    blocks_.resize(tables + 1);
    add_edge(outside, 0);
    for (std::size_t id = 0; id < outside; ++id) {
      const Instruction& last = code_[blocks_[id].end - 1];
      if (falls_through(last)) add_edge(id, block_of_[blocks_[id].end]);
      if (last.flow == Instruction::computed_jump) add_edge(id, tables);
      if (last.flow >= Instruction::branch)
        add_edge(id, last.flow <= Instruction::jump ? block_of_[target_of(last)] : outside);
    }
    // What no jump names is a case of a switch, or an exception's landing pad.
    for (std::size_t id = 0; id < outside; ++id)
      if (blocks_[id].in.empty()) add_edge(blocks_[tables].in.empty() ? outside : tables, id);
  }

  double sum(const std::vector<std::size_t>& edges) const {
    double total = 0;
    for (const std::size_t edge : edges) total += flows_[edge];
    return total;
  }

  void scale(const std::vector<std::size_t>& edges, double factor) {
    for (const std::size_t edge : edges) flows_[edge] = std::max(flows_[edge] * factor, 1e-9);
  }

  // The misfit is bounded, so that one slow instruction cannot outvote the blocks around it.
  void approach_samples(const Block& block, double rate) {
    const double expected = sum(block.in) * block.cost;
    const double misfit = (block.samples - expected) / (0.7 * block.samples + expected + 0.2);
    const double factor = std::exp(rate * misfit * block.cost / (block.cost + kCostOfHalfWeight));
    scale(block.in, factor);
    scale(block.out, factor);
  }

  // Osborne's step, by which flows converge to those that are conserved.
  void balance(const Block& block) {
    if (block.in.empty() || block.out.empty()) return;
    const double factor = std::sqrt(sum(block.out) / sum(block.in));
    scale(block.in, factor);
    scale(block.out, 1 / factor);
  }

  std::span<const Instruction> code_;
  std::span<const Evidence> evidence_;
  std::vector<Block> blocks_;
  std::vector<std::size_t> block_of_;  // by instruction, and last the outside
  std::vector<double> flows_;          // by edge
};

}  // namespace

std::vector<double> execution_counts(std::span<const unwind::Instruction> instructions,
                                     std::span<const Evidence> evidence) {
  if (std::ranges::none_of(evidence, [](const Evidence& each) { return each.samples > 0; }))
    return std::vector<double>(evidence.size());
  return Graph(instructions, evidence).counts();
}

}  // namespace skewless::analysis
