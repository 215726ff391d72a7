// The input is an ELF file, or else a byte that picks the machine and the section, and then that section.
#include <array>

#include "core/process/copied_code.h"
#include "core/unwind/cfi.h"
#include "core/unwind/table.h"
#include "core/unwind/walk.h"
#include "fuzz/targets.h"

namespace skewless::fuzz::cfi {
namespace {

using namespace std::string_literals;

constexpr char kForArm64 = 1;
constexpr char kInDebugFrame = 2;

std::string as_elf(std::string_view input) {
  if (input.empty() || input.starts_with(ELFMAG)) return std::string(input);
  return elf_around((input[0] & kInDebugFrame) != 0 ? ".debug_frame" : ".eh_frame", input.substr(1),
                    (input[0] & kForArm64) != 0 ? EM_AARCH64 : EM_X86_64);
}

std::size_t parse(std::string_view input) {
  const auto file = elf::ElfFile::from_memory(as_elf(input));
  if (!file) return 0;
  std::array<skl_rule, 64> storage{};
  unwind::RuleSet rules(storage);
  const unwind::Table table = unwind::compile(*file, rules);

  const process::Mapping copy{0x10000, 0x20000};
  for (const process::Mapping& place : process::places_of_code(*file, {0x10000, 0x11000}, copy))
    expect(copy.start <= place.start && place.start < place.end && place.end <= copy.end, "code lies in its copy");

  std::size_t with_a_rule = 0;
  ElfAddress previous_end = 0;
  for (const unwind::FunctionRange& function : unwind::function_ranges(*file)) {
    expect(previous_end <= function.start && function.start < function.end, "functions are sorted and apart");
    previous_end = function.end;
    for (const ElfAddress address : {function.start, function.end - 1, function.end}) {
      const auto number =
          unwind::find_rule_number(table.words, table.first, table.blocks, file->to_offset(address).value_or(0));
      expect(number < storage.size(), "a row names a rule that exists");
      with_a_rule += number > unwind::RuleSet::kUnsupported ? 1 : 0;
    }
  }
  return with_a_rule;
}

std::string entry(const std::string& body) { return packed(static_cast<std::uint32_t>(body.size())) + body; }

// A CIE with the augmentation "zR", and a function whose address is relative to its own place.
std::string eh_frame(const std::string& cie_rest, const std::string& instructions) {
  const std::string cie = entry("\0\0\0\0\1zR\0"s + cie_rest);
  const auto id_at = static_cast<std::uint32_t>(cie.size() + 4);
  const auto start = static_cast<std::uint32_t>(kCodeAddress + 64 - (kSectionAddress + id_at + 4));
  return cie + entry(packed(id_at, start, 200U, '\0') + instructions) + packed(0U);
}

std::vector<std::string> seeds() {
  const std::string x86_cie = "\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01";
  const std::string push_rbp = "\x41\x0e\x10\x86\x02\x43\x0d\x06\x0a\x50\x0c\x07\x08\x41\x0b";
  const std::string plt = "\x46\x0f\x0b\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22"s;
  const std::string realigned = "\x44\x0c\x0a\x00\x49\x10\x06\x02\x76\x00\x44\x0f\x03\x76\x78\x06"s;
  const std::string openssl =
      "\x44\x0f\x06\x76\xd8\x00\x06\x23\x08\x44\x0f\x0a\x77\x08\x79\x00\x38\x1e\x22\x06\x23\x08"s;
  const std::string arm64 =
      eh_frame("\x04\x78\x1e\x01\x1b\x0c\x1f\x00"s, "\x41\x2d\x41\x0e\x20\x9d\x04\x9e\x03\x48\xde");
  const std::string debug_frame = entry("\xff\xff\xff\xff\x01\x00\x01\x78\x10\x0c\x07\x08\x90\x01"s) +
                                  entry(packed(0U, kCodeAddress, std::uint64_t{100}) + push_rbp);
  return {'\0' + eh_frame(x86_cie, push_rbp), '\0' + eh_frame(x86_cie, plt + realigned + openssl), kForArm64 + arm64,
          kInDebugFrame + debug_frame, as_elf('\0' + eh_frame(x86_cie, push_rbp))};
}

}  // namespace
}  // namespace skewless::fuzz::cfi

const skewless::fuzz::Target skewless::fuzz::kCfi{"cfi", cfi::parse, cfi::seeds};
