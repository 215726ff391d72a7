#include <capstone/capstone.h>
#include <dlfcn.h>
#include <elf.h>

#include <span>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "read/symbols/listing.h"

namespace skewless::symbols {
namespace {

// Loaded only when it is used: relocating its tables would slow every start.
template <typename Function>
Function* from_capstone(const char* name) {
  static void* const library = dlopen(fmt::format("libcapstone.so.{}", CS_API_MAJOR).c_str(), RTLD_LAZY);
  void* const function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr)
    fail("cannot show instructions without Capstone {0}. Install it: on Debian and Ubuntu it is libcapstone{0}.",
         CS_API_MAJOR);
  return reinterpret_cast<Function*>(function);
}
#define SKEWLESS_CAPSTONE(function) from_capstone<decltype(function)>(#function)

std::optional<ElfAddress> branch_target(std::string_view mnemonic, std::string_view operands) {
  const std::string_view verb = mnemonic.substr(mnemonic.rfind(' ') + 1);  // after a prefix such as "bnd"
  if (!verb.starts_with("call") && !verb.starts_with('j') && verb != "b" && verb != "bl") return std::nullopt;
  return take_prefix(operands, {"0x", "#0x"}) ? parse_number<ElfAddress>(operands, 16) : std::nullopt;
}

}  // namespace

std::vector<Instruction> disassemble(std::string_view code, ElfAddress address, unsigned machine) {
  const bool x86 = machine == EM_X86_64 || machine == EM_386;
  const cs_mode mode = !x86 ? CS_MODE_ARM : machine == EM_386 ? CS_MODE_32 : CS_MODE_64;
  csh handle = 0;
  if ((!x86 && machine != EM_AARCH64) ||
      SKEWLESS_CAPSTONE(cs_open)(x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, mode, &handle) != CS_ERR_OK)
    fail("cannot show instructions: they are for ELF machine {}, and only x86 and arm64 are known.", machine);
  if (x86) SKEWLESS_CAPSTONE(cs_option)(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
  SKEWLESS_CAPSTONE(cs_option)(handle, CS_OPT_SKIPDATA, CS_OPT_ON);

  cs_insn* decoded = nullptr;
  const std::size_t count = SKEWLESS_CAPSTONE(cs_disasm)(handle, reinterpret_cast<const std::uint8_t*>(code.data()),
                                                         code.size(), address, 0, &decoded);
  std::vector<Instruction> instructions;
  for (const cs_insn& each : std::span(decoded, count)) {
    const std::string_view mnemonic = each.mnemonic;
    const std::string_view operands = each.op_str;
    instructions.push_back({each.address, each.size,
                            operands.empty() ? std::string(mnemonic) : fmt::format("{:<7} {}", mnemonic, operands),
                            branch_target(mnemonic, operands)});
  }
  SKEWLESS_CAPSTONE(cs_free)(decoded, count);
  SKEWLESS_CAPSTONE(cs_close)(&handle);
  return instructions;
}

}  // namespace skewless::symbols
