// Building the programs of tests/workloads/naming, and asking for names without recording.
#pragma once

#include "support/recorded.h"

namespace skewless::test::naming {

inline std::string source(const std::string& name) { return "'" + source_path("tests/workloads/naming/" + name) + "'"; }

// Builds `program` in the folder from inlined.c.
inline void build(const TempDir& folder, const std::string& flags = "", const std::string& compiler = "gcc") {
  must(fmt::format("{} -O2 -g -fno-optimize-sibling-calls {} {} -o program", compiler, source("inlined.c"), flags),
       folder.path());
}

inline std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

// "0x1139", by binutils.
inline std::string address_of(const TempDir& folder, const std::string& symbol, const std::string& file = "program") {
  const std::string digits = must(fmt::format("nm {} | awk '$3 == \"{}\" {{print $1}}'", file, symbol), folder.path());
  return fmt::format("{:#x}", std::stoull(digits, nullptr, 16));
}

// Moves the symbols and DWARF of `program` to `program.debug`.
inline constexpr const char* kSplitOff = "objcopy --only-keep-debug program program.debug && strip program";

// A shell word: where a debug file of `program` goes, under a folder of them.
inline constexpr const char* kBuildIdPath =
    R"(.build-id/$(readelf -n program | sed -n 's|.*Build ID: \(..\)\(.*\)|\1/\2|p').debug)";

// The share of the samples in the program's own code that have the complete chain, with the inlined function.
inline double share_with_source(const Stacks& stacks) {
  const Stacks own = stacks.through("hot_loop");
  return own.count() < stacks.count() / 2 ? 0 : own.share_with({"main", "outer_call", "inlined_step", "hot_loop"});
}

}  // namespace skewless::test::naming
