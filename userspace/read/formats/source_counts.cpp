#include "read/formats/source_counts.h"

#include <fmt/format.h>

#include <algorithm>

#include "read/formats/instruction_counts.h"

namespace skewless::formats {
namespace {

using recording::SourceFrame;
using symbols::CompiledFunction;
using unwind::Instruction;

constexpr std::uint64_t kEnoughSamples = 10'000;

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

bool has_line_tables(const std::vector<SourceFrame>& frames) {
  return std::ranges::none_of(
      frames, [](const SourceFrame& frame) { return frame.start_line == 0 || name_in_source(frame).empty(); });
}

// The compiler gives no line to what it has merged from several.
bool is_merged(const CompiledFunction& function, std::size_t at) { return function.places[at].back().line == 0; }

// The instructions that lead into the merged code which ends with the one at `last`. `jumps` are by their targets.
std::vector<std::size_t> ways_into_merged(const CompiledFunction& function, std::size_t last,
                                          const std::multimap<ElfAddress, std::size_t>& jumps) {
  const std::vector<Instruction>& code = function.instructions;
  std::size_t first = last;
  while (first > 0 && is_merged(function, first - 1) && code[first - 1].flow <= Instruction::call) --first;
  std::vector<std::size_t> ways;
  if (first > 0 && code[first - 1].flow == Instruction::next) ways.push_back(first - 1);
  for (auto jump = jumps.lower_bound(code[first].address); jump != jumps.end() && jump->first <= code[last].address;
       ++jump)
    ways.push_back(jump->second);
  return ways;
}

struct BodyBuilder {
  const InstructionCounts& counts;
  Compiler compiler;
  std::map<std::string, SourceBody> bodies;
  bool has_discriminators = false;
  double samples_without_lines = 0;

  // Adds `amount` to the total of each body on the way.
  SourceBody::Line& line_at(const std::vector<SourceFrame>& frames, double amount) {
    SourceBody* body = &bodies[name_in_source(frames.front())];
    body->total += amount;
    for (std::size_t depth = 1; depth < frames.size(); ++depth) {
      body = &body->inlined[{place_of(frames[depth - 1], compiler), name_in_source(frames[depth])}];
      body->total += amount;
    }
    return body->lines[place_of(frames.back(), compiler)];
  }

  void add_callees(std::size_t function, std::size_t at, double count, SourceBody::Line& line) const {
    if (const std::string callee = name_in_source(counts.functions()[function].callees[at]); !callee.empty()) {
      line.callees[callee] += count;
      return;
    }
    const InstructionCounts::ByFunction entries = counts.indirect_callees(function, at);
    double all = 0;
    for (const auto& [callee, own] : entries) all += own;
    for (const auto& [callee, own] : entries) {
      const std::string name = name_in_source(counts.functions()[callee].places.front().front());
      if (own > 0 && !name.empty()) line.callees[name] += count * own / all;
    }
  }

  void add_lines(std::size_t index) {
    const CompiledFunction& function = counts.functions()[index];
    const std::span<const double> executions = counts.executions(index);
    for (std::size_t at = 0; at < executions.size(); ++at) {
      const std::vector<SourceFrame>& frames = function.places[at];
      if (!has_line_tables(frames)) {
        samples_without_lines += counts.self_samples(index, at);
        continue;
      }
      if (is_merged(function, at) || function.instructions[at].flow == Instruction::padding) continue;
      has_discriminators |= frames.back().discriminator != 0;
      double& entries = bodies[name_in_source(frames.front())].entries;
      entries = std::max(entries, executions.front());

      // As in llvm-profgen, a total counts bytes of code, and a line that lies in several blocks has the most of them.
      const double count = executions[at] * place_of(frames.back(), compiler).copies;
      SourceBody::Line& line = line_at(frames, count * function.instructions[at].size);
      line.count = std::max(line.count, count);
      add_callees(index, at, executions[at], line);
    }
  }

  // A call that several lines share gives its targets to the last line on each way into it.
  void add_merged_calls(std::size_t index) {
    const CompiledFunction& function = counts.functions()[index];
    const std::vector<Instruction>& code = function.instructions;
    std::multimap<ElfAddress, std::size_t> jumps;
    for (std::size_t at = 0; at < code.size(); ++at)
      if (code[at].flow == Instruction::jump) jumps.emplace(code[at].target, at);
    for (std::size_t at = 0; at < code.size(); ++at) {
      const bool calls = code[at].flow == Instruction::call || code[at].flow == Instruction::computed_jump;
      if (!calls || !is_merged(function, at)) continue;
      for (const std::size_t way : ways_into_merged(function, at, jumps)) {
        std::size_t lined = way;
        while (lined > 0 && is_merged(function, lined) && code[lined - 1].flow == Instruction::next) --lined;
        if (!is_merged(function, lined) && has_line_tables(function.places[lined]))
          add_callees(index, at, counts.executions(index)[way], line_at(function.places[lined], 0));
      }
    }
  }
};

}  // namespace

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
  const OptimizedBinary binary = choose_binary(profile, options, is_program, kEnoughSamples);
  const InstructionCounts counts(profile, binary, options);
  BodyBuilder builder{counts, compiler};
  for (std::size_t function = 0; function < counts.functions().size(); ++function) {
    builder.add_lines(function);
    builder.add_merged_calls(function);
  }
  // A compiler would take these for cold, though nothing is known of them.
  std::erase_if(builder.bodies, [](const auto& each) { return whole_count(each.second.total) == 0; });
  if (builder.bodies.empty())
    fail("{} has no line tables where it was sampled. {}; or pass --symbols DIR, where DIR holds its debug file.",
         binary.module.path, remedy);

  std::string warning = binary.warning;
  const auto warn = [&](const std::string& text) { warning += (warning.empty() ? "warning: " : " Also, ") + text; };
  if (const double share = 100 * builder.samples_without_lines / static_cast<double>(binary.samples); share >= 5)
    warn(fmt::format("{:.0f}% of the samples in {} lie in code without line tables, and are left out.", share,
                     binary.module.path));
  if (compiler == Compiler::llvm && !builder.has_discriminators)
    warn(fmt::format("{} has no discriminators, so the branches within a line cannot be told apart. {}.",
                     binary.module.path, remedy));
  return {std::move(builder.bodies), warning};
}

}  // namespace skewless::formats
