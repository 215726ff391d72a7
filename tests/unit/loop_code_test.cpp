#include "capture/runtimes/common/unnamed.h"

#include <doctest/doctest.h>

#include "core/base/files.h"
#include "core/elf/find_symbol.h"
#include "support/shell.h"

namespace skewless::test::loop_code_test {
namespace {

#ifdef __x86_64__
// The names of the functions that are found from `loop`.
std::string parts_of(const std::string& assembly, const std::vector<std::string>& names) {
  const TempDir folder;
  spit(folder / "loop.s",
       ".macro function name, body\n.globl \\name\n.protected \\name\n.type \\name, @function\n"
       "\\name: .L\\name: .cfi_startproc\n\\body\n.cfi_endproc\n.size \\name, .-\\name\n.endm\n" +
           assembly + "\n");
  must("gcc -shared -nostdlib -s loop.s -o loop.so", folder.path());
  const Fd descriptor = open_regular(folder / "loop.so");
  const elf::ElfFile file = elf::ElfFile::open(descriptor.get()).value();
  const GElf_Sym loop = elf::find_exported(file, "loop").value();
  std::string found;
  for (const auto& part : runtimes::find_loop_code(file, {loop.st_value, loop.st_value + loop.st_size}, true)) {
    std::string name = "another";
    for (const std::string& each : names)
      if (elf::find_exported(file, each).value().st_value == part.start) name = each;
    found += name + ' ';
  }
  return found;
}

TEST_CASE("a loop that is split in three, as by BOLT, has all three, and none of the functions that it calls") {
  CHECK(parts_of(R"(function cold, "ud2; .Lin_cold: call helper; jmp .Lhot"
                    function helper, "nop; ret"
                    function loop, "nop; .Lhot: jz .Lin_warm; js helper; jmp abort@plt"
                    function warm, "ud2; .Lin_warm: jz .Lin_cold; jmp .Lhot")",
                 {"cold", "helper", "loop", "warm"}) == "cold loop warm ");
}

TEST_CASE("a tail-call interpreter's loop is its handlers, and what they jump to") {
  CHECK(parts_of(R"(function loop, "call handler; ret"
                    function handler, "call helper; jz error; jmp *%rax"
                    function helper, "ret"
                    function error, "ret"
                    .section .data.rel.ro, "aw"
                    .rept 300; .quad .Lhelper; .endr
                    .rept 256; .quad .Lhandler; .endr)",
                 {"loop", "handler", "helper", "error"}) == "handler error ");
}
#endif

}  // namespace
}  // namespace skewless::test::loop_code_test
