#include "read/formats/source_counts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "read/analysis/execution_counts.h"
#include "read/formats/optimized_binary.h"
#include "read/symbols/compiled_functions.h"

namespace skewless::formats {
namespace source_counts {
namespace {

using recording::SourceFrame;
using symbols::CompiledFunction;

constexpr std::uint64_t kEnoughSamples = 10'000;
constexpr int kPasses = 3;
// As evidence of how often a call ran, its callee counts for so many instructions.
constexpr double kInstructionsOfCallee = 12;

// LLVM's discriminator packs numbers, the lowest first: a set bit for 0, or else 5 bits, or 12 if a flag among them is
// set.
std::uint32_t take_component(std::uint32_t& bits) {
  const std::uint32_t own = bits >> 1;
  const bool is_zero = (bits & 1) != 0;
  const bool is_long = (own & 0x20) != 0;
  bits >>= is_zero ? 1 : is_long ? 14 : 7;
  return is_zero ? 0 : (own & 0x1f) | (is_long ? (own >> 1) & 0xfe0 : 0);
}

// GCC tells the places of one line apart only in some versions, so it gets lines alone.
SourcePlace place_of(const SourceFrame& frame, Compiler compiler) {
  std::uint32_t bits = compiler == Compiler::llvm ? frame.discriminator : 0;
  const std::uint32_t block = take_component(bits);
  return {(frame.line - frame.start_line) & 0xffff, block, std::max(take_component(bits), 1U)};
}

// The name that the compiler knows: without what later passes append, but with -funique-internal-linkage-names' number.
// It is empty if the format could not hold it.
std::string name_in_source(const SourceFrame& frame) {
  std::string name = frame.linkage_name.empty() ? frame.function : frame.linkage_name;
  for (const char* suffix : {"@", ".llvm.", ".cold", ".part.", ".specialized."})
    name.erase(std::min(name.find(suffix, 1), name.size()));
  const bool fits =
      !name.empty() && name.front() != '[' && name.front() != '#' && name.front() != '!' &&
      std::isdigit(static_cast<unsigned char>(name.front())) == 0 &&
      std::ranges::none_of(name, [](char c) { return static_cast<unsigned char>(c) <= ' ' || c == ':' || c == '@'; });
  return fits ? name : "";
}

class Builder {
 public:
  Builder(const profile::Profile& profile, const OptimizedBinary& binary, const Options& options, Compiler compiler)
      : compiler_(compiler) {
    gather_samples(profile, binary);
    std::vector<FileOffset> offsets;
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
      std::vector<std::vector<double>> counts;
      counts.reserve(functions_.size());
      for (const CompiledFunction& function : functions_)
        counts.push_back(analysis::execution_counts(function.instructions, evidence_of(function)));
      counts_ = std::move(counts);
    }
    for (std::size_t index = 0; index < functions_.size(); ++index) add_function(functions_[index], counts_[index]);
    // A compiler would take these for cold, though nothing is known of them.
    std::erase_if(bodies_, [](const auto& each) { return whole_count(each.second.total) == 0; });
  }

  bool has_lines() const { return !bodies_.empty(); }
  bool has_discriminators() const { return has_discriminators_; }
  double samples_without_lines() const { return samples_without_lines_; }

  std::map<std::string, SourceBody> take_bodies() { return std::move(bodies_); }

 private:
  static FileOffset offset_of(const CompiledFunction& function, const unwind::Instruction& instruction) {
    return function.start + (instruction.address - function.instructions.front().address);
  }

  std::optional<std::size_t> function_at(FileOffset offset) const {
    const auto after = std::ranges::upper_bound(functions_, offset, {}, &CompiledFunction::start);
    if (after == functions_.begin() ||
        offset > offset_of(after[-1], after[-1].instructions.back()) + after[-1].instructions.back().size - 1)
      return std::nullopt;
    return static_cast<std::size_t>(after - functions_.begin()) - 1;
  }

  void gather_samples(const profile::Profile& profile, const OptimizedBinary& binary) {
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

  // By function. Stacks tell which part of its time came from this call, and that part of its entries is taken to.
  std::map<std::size_t, double> entries_from(const CompiledFunction& caller, const unwind::Instruction& call) const {
    const FileOffset last_byte = offset_of(caller, call) + call.size - 1;
    std::map<std::size_t, double> entries;
    for (auto at = calls_.lower_bound({last_byte, 0}); at != calls_.end() && at->first.first == last_byte; ++at)
      if (const auto callee = function_at(at->first.second))
        entries[*callee] += counts_[*callee].front() * at->second / time_called_[*callee];
    return entries;
  }

  std::vector<analysis::Evidence> evidence_of(const CompiledFunction& function) const {
    std::vector<analysis::Evidence> all;
    for (const unwind::Instruction& instruction : function.instructions) {
      const auto own = self_.find(offset_of(function, instruction));
      analysis::Evidence& evidence = all.emplace_back(analysis::Evidence{own == self_.end() ? 0 : own->second});
      if (counts_.empty() || instruction.flow != unwind::Instruction::call) continue;
      // After a tail call, the stack shows another function than the one that was called.
      const auto direct = function_at(offset_of(function, instruction) + (instruction.target - instruction.address));
      double entries = 0;
      for (const auto& [callee, count] : entries_from(function, instruction))
        if (instruction.target == 0 || callee == direct) entries += count;
      if (entries == 0) continue;
      evidence.samples += entries * kInstructionsOfCallee;
      evidence.cost += kInstructionsOfCallee;
    }
    return all;
  }

  void add_indirect_callees(const std::map<std::size_t, double>& entries, double count, SourceBody::Line& line) const {
    double all = 0;
    for (const auto& [callee, own] : entries) all += own;
    for (const auto& [callee, own] : entries)
      if (const std::string name = name_in_source(functions_[callee].places.front().front()); own > 0 && !name.empty())
        line.callees[name] += count * own / all;
  }

  void add_function(const CompiledFunction& function, std::span<const double> counts) {
    for (std::size_t at = 0; at < counts.size(); ++at) {
      const unwind::Instruction& instruction = function.instructions[at];
      const std::vector<SourceFrame>& frames = function.places[at];
      const FileOffset offset = offset_of(function, instruction);
      if (std::ranges::any_of(frames, [](const SourceFrame& frame) {
            return frame.start_line == 0 || name_in_source(frame).empty();
          })) {
        if (const auto found = self_.find(offset); found != self_.end()) samples_without_lines_ += found->second;
        continue;
      }
      // The compiler gives no line to what it has merged from several.
      if (frames.back().line == 0 || instruction.flow == unwind::Instruction::padding) continue;
      has_discriminators_ |= frames.back().discriminator != 0;
      const SourcePlace place = place_of(frames.back(), compiler_);
      const double count = counts[at] * place.copies;

      // As in llvm-profgen, a total counts bytes of code, and a line that lies in several blocks has the most of them.
      SourceBody* body = &bodies_[name_in_source(frames.front())];
      if (body->total == 0) body->entries = counts.front();
      body->total += count * instruction.size;
      for (std::size_t depth = 1; depth < frames.size(); ++depth) {
        body = &body->inlined[{place_of(frames[depth - 1], compiler_), name_in_source(frames[depth])}];
        body->total += count * instruction.size;
      }
      SourceBody::Line& line = body->lines[place];
      line.count = std::max(line.count, count);
      if (const std::string callee = name_in_source(function.callees[at]); !callee.empty())
        line.callees[callee] += counts[at];
      else if (instruction.flow == unwind::Instruction::call && instruction.target == 0)
        add_indirect_callees(entries_from(function, instruction), counts[at], line);
    }
  }

  Compiler compiler_;
  std::map<FileOffset, double> self_;
  std::map<std::pair<FileOffset, FileOffset>, double>
      calls_;  // samples, by the call's last byte and a place in its callee
  std::vector<CompiledFunction> functions_;
  std::vector<std::vector<double>> counts_;  // of their instructions
  std::vector<double> time_called_;          // by function
  std::map<std::string, SourceBody> bodies_;
  bool has_discriminators_ = false;
  double samples_without_lines_ = 0;
};

}  // namespace
}  // namespace source_counts

std::uint64_t whole_count(double samples) {
  // Most instructions have less than one sample.
  constexpr double kCountsPerSample = 100;
  return static_cast<std::uint64_t>(std::min(samples * kCountsPerSample + 0.5, 1e18));
}

SourceCounts source_counts_of(const profile::Profile& profile, const Options& options, Compiler compiler) {
  const char* remedy =
      compiler == Compiler::gcc
          ? "Build it with -g, and record that"
          : "Build it with -g -fdebug-info-for-profiling, or for rustc -g -Zdebug-info-for-profiling, and record that";
  const auto is_program = [&](const profile::Location& location) {
    return profile.libraries[location.library].name.find(".so") == std::string::npos;
  };
  const OptimizedBinary binary = choose_binary(profile, options, is_program, source_counts::kEnoughSamples);
  source_counts::Builder builder(profile, binary, options, compiler);
  if (!builder.has_lines())
    fail("{} has no line tables where it was sampled. {}; or pass --symbols DIR, where DIR holds its debug file.",
         binary.module.path, remedy);

  std::string warning = binary.warning;
  const auto warn = [&](const std::string& text) { warning += (warning.empty() ? "warning: " : " Also, ") + text; };
  if (const double share = 100 * builder.samples_without_lines() / static_cast<double>(binary.samples); share >= 5)
    warn(fmt::format("{:.0f}% of the samples in {} lie in code without line tables, and are left out.", share,
                     binary.module.path));
  if (compiler == Compiler::llvm && !builder.has_discriminators())
    warn(fmt::format("{} has no discriminators, so the branches within a line cannot be told apart. {}.",
                     binary.module.path, remedy));
  return {builder.take_bodies(), warning};
}

}  // namespace skewless::formats
