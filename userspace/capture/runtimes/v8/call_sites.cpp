#include "capture/runtimes/v8/call_sites.h"

#include <algorithm>
#include <array>
#include <optional>

#include "capture/runtimes/v8/positions.h"
#include "core/elf/bytes.h"

namespace skewless::runtimes::v8 {
namespace {

struct SafepointFormat {
  explicit SafepointFormat(std::string_view header) : entries(elf::load<std::uint32_t>(header, 4)) {
    const auto bits = elf::load<std::uint32_t>(header, 8);
    if ((bits & 1) == 0) entries = 0;  // none of them can deoptimize
    offset_bytes = bits >> 4 & 7;
    index_bytes = bits >> 7 & 7;
    entry_bytes = 2 * offset_bytes + index_bytes + 1 + (bits >> 1 & 7);
  }

  std::uint64_t entries;
  std::size_t offset_bytes, index_bytes, entry_bytes;
};

// Those of V8 13.6.
constexpr std::string_view kOperandCounts = "643321343331003311101111111111111111101111121";
enum Opcode : std::uint8_t {
  kLastInterpretedFrame = 1,
  kLastScriptFrame = 3,  // the others are those of builtins
  kBegin = 14,
  kBeginWithFeedback = 15,
  kRepeat = 44,  // so many operations are those of an earlier translation. Higher codes hold the number themselves.
};
static_assert(kOperandCounts.size() == kRepeat + 1);

struct Operation {
  std::uint8_t code = 0;
  std::array<std::uint32_t, 6> operands{};

  // The lowest bit is the sign. What is negative is given as 0.
  std::uint32_t signed_operand(std::size_t index) const { return operands[index] % 2 != 0 ? 0 : operands[index] / 2; }
};

std::optional<Operation> take_operation(std::string_view& bytes) {
  if (bytes.empty()) return std::nullopt;
  Operation operation{static_cast<std::uint8_t>(bytes.front())};
  bytes.remove_prefix(1);
  if (operation.code > kRepeat) return Operation{kRepeat, {operation.code - kRepeat - 1U}};
  for (std::size_t index = 0; index < static_cast<std::size_t>(kOperandCounts[operation.code] - '0'); ++index)
    operation.operands[index] = static_cast<std::uint32_t>(elf::take_varint(bytes));
  return operation;
}

}  // namespace

std::uint64_t safepoint_table_bytes(std::string_view header) {
  const SafepointFormat format(header);
  return kSafepointHeaderBytes + format.entries * format.entry_bytes;
}

std::vector<CallSite> decode_call_sites(std::string_view table) {
  if (table.size() != safepoint_table_bytes(table)) return {};
  const SafepointFormat format(table);
  std::vector<CallSite> sites;
  for (std::size_t at = kSafepointHeaderBytes; at < table.size(); at += format.entry_bytes) {
    const auto number = [&](std::size_t offset, std::size_t bytes) {
      std::uint32_t value = 0;
      table.copy(reinterpret_cast<char*>(&value), std::min(bytes, sizeof value), at + offset);
      return value;
    };
    const std::uint32_t index_plus_1 = number(format.offset_bytes, format.index_bytes);
    if (index_plus_1 == 0) continue;
    sites.push_back({number(0, format.offset_bytes), index_plus_1 - 1});
    // Once the code is no longer valid, the call returns here instead.
    sites.push_back({number(format.offset_bytes + format.index_bytes, format.offset_bytes) - 1, index_plus_1 - 1});
  }
  std::ranges::sort(sites, {}, &CallSite::return_offset);
  return sites;
}

std::vector<ActiveFunction> decode_translation(std::string_view translations, std::size_t start, std::size_t& budget) {
  std::string_view own = elf::bytes_from(translations, start);
  const std::optional<Operation> begin = take_operation(own);
  if (!begin || (begin->code != kBegin && begin->code != kBeginWithFeedback)) return {};
  // The two are read in step.
  std::string_view earlier = elf::bytes_from(translations, start - begin->operands[0]);
  take_operation(earlier);

  std::vector<ActiveFunction> functions;
  std::uint32_t repeats = 0;
  for (std::uint32_t frames = begin->signed_operand(2); frames > 0; --budget) {
    if (budget == 0) return {};
    std::optional<Operation> operation = repeats == 0 ? take_operation(own) : std::nullopt;
    const std::optional<Operation> repeated = take_operation(earlier);
    if (operation && operation->code == kRepeat) repeats = operation->operands[0];
    if (repeats > 0) {
      --repeats;
      operation = repeated;
    }
    if (!operation) return {};
    if (operation->code <= kLastScriptFrame) --frames;
    if (operation->code <= kLastInterpretedFrame)
      functions.push_back({operation->signed_operand(1), operation->signed_operand(0)});
  }
  return functions;
}

}  // namespace skewless::runtimes::v8
