// How often each line of a program ran, as a compiler wants to know it. It is estimated from samples of time.
#pragma once

#include <map>
#include <string>

#include "read/formats/formats.h"

namespace skewless::formats {

enum class Compiler : std::uint8_t { llvm, gcc };

struct SourcePlace {
  std::uint32_t line = 0;  // from the function's first
  std::uint32_t block = 0;
  std::uint32_t copies = 1;  // that unrolling or vectorizing has made one instruction stand for

  bool operator<(const SourcePlace& other) const { return std::tie(line, block) < std::tie(other.line, other.block); }
};

// A function, or one inlined call of it. Its counts are in samples.
struct SourceBody {
  struct Line {
    double count = 0;
    std::map<std::string, double> callees;
  };
  double total = 0;
  double entries = 0;
  std::map<SourcePlace, Line> lines;
  std::map<std::pair<SourcePlace, std::string>, SourceBody> inlined;
};

struct SourceCounts {
  std::map<std::string, SourceBody> functions;  // by their linkage names
  std::string warning;
};

SourceCounts source_counts_of(const profile::Profile& profile, const Options& options, Compiler compiler);
std::uint64_t whole_count(double samples);

}  // namespace skewless::formats
