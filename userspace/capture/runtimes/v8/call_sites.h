// Node 24's Maglev compiler keeps no table of source positions. But for each call it keeps what is needed to fall back
// to the interpreter, which tells the functions that are active there, and where in their bytecode.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace skewless::runtimes::v8 {

struct CallSite {
  std::uint32_t return_offset;  // in the code
  std::uint32_t index;          // among the code's deoptimization entries
};

// From the safepoint table that follows the instructions. Offsets rise.
inline constexpr std::size_t kSafepointHeaderBytes = 16;
std::uint64_t safepoint_table_bytes(std::string_view header);
std::vector<CallSite> decode_call_sites(std::string_view table);

struct ActiveFunction {
  std::uint32_t literal;  // the index of its SharedFunctionInfo
  std::uint32_t bytecode_offset;
};

// The functions of the translation at `start`, outermost first; none if it makes no sense. Each operation that is read
// takes 1 from `budget`.
std::vector<ActiveFunction> decode_translation(std::string_view translations, std::size_t start, std::size_t& budget);

}  // namespace skewless::runtimes::v8
