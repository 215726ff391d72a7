#include "abi/code_scan.h"

#include <doctest/doctest.h>

#include <fmt/format.h>

#include <array>
#include <cstring>
#include <random>

#include "core/unwind/instruction.h"

namespace skewless::test::code_scan_test {
namespace {

TEST_CASE("the scan's x86-64 instructions have the lengths that Zydis finds") {
  std::mt19937 random(1);
  int compared = 0;
  for (int round = 0; round < 40'000; ++round) {
    // Few random bytes would begin with an escape.
    constexpr std::array<std::string_view, 8> kStarts{"",     "",    "\x48", "\x0f", "\x66\x0f", "\x66\x0f\x3a",
                                                      "\xc4", "\x62"};
    std::string bytes(kStarts[random() % kStarts.size()]);
    while (bytes.size() < SKL_LONGEST_INSTRUCTION) bytes += static_cast<char>(random());
    std::vector<unwind::Instruction> expected;
    unwind::decode_x86({0, bytes}, expected);
    skl_scan scan{};
    bytes.copy(reinterpret_cast<char*>(scan.code), bytes.size());
    // No compiler gives a jump a 16-bit prefix, or puts one after REX.
    if (expected[0].flow == unwind::Instruction::trap || skl_x86_decode_opcode(&scan) == 0 ||
        skl_x86_decode_operands(&scan) == 0 || (scan.is_16_bit != 0 && expected[0].target != 0) ||
        (bytes[0] >> 4 == 4 && skl_x86_forms[__u8(bytes[1])] == 'p'))
      continue;
    ++compared;
    if (scan.at != expected[0].size)
      FAIL_CHECK(fmt::format("{:02x}: {}", fmt::join(scan.code, scan.code + 8, " "), scan.at));
  }
  CHECK(compared > 15'000);
}

int scan_arm64(const std::vector<std::uint32_t>& words) {
  skl_scan scan{.loop_end = ~0ULL};
  std::memcpy(scan.code, words.data(), words.size() * 4);
  int end = SKL_SCAN_GOES_ON;
  for (int i = 0; i < SKL_MOST_SCANNED && end == SKL_SCAN_GOES_ON; ++i) end = skl_scan_arm64(&scan);
  return end;
}

TEST_CASE("the scan of arm64 code tells whether the link register still holds the caller") {
  constexpr std::uint32_t kSaveRecord = 0xa9bf7bfd, kSetFp = 0x910003fd, kLoadRecord = 0xa8c17bfd, kRet = 0xd65f03c0;
  constexpr std::uint32_t kCall = 0x94000010, kDecrement = 0xf1000400, kSkipIfZero = 0x54000040, kBackTwo = 0x17fffffe;
  CHECK(scan_arm64({kSaveRecord, kSetFp, kCall}) == SKL_SCAN_MAKES_FRAME);
  CHECK(scan_arm64({kCall, kLoadRecord, kRet}) == SKL_SCAN_HAS_FRAME);
  CHECK(scan_arm64({kDecrement, kSkipIfZero, kBackTwo, kLoadRecord, kRet}) == SKL_SCAN_HAS_FRAME);
  CHECK(scan_arm64({kDecrement, kSkipIfZero, kBackTwo, kRet}) == SKL_SCAN_RETURNS);
}

}  // namespace
}  // namespace skewless::test::code_scan_test
