#include "capture/features/heap/trap_cost.h"

#include <algorithm>
#include <array>

#include "abi/heap_probes.h"
#include "capture/kernel/uprobes.h"
#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/process/procfs.h"

#ifdef __aarch64__
#define SKEWLESS_STEPPED_INSTRUCTION "add x0, x0, 1"
#else
#define SKEWLESS_STEPPED_INSTRUCTION "inc %eax"
#endif

extern "C" void skewless_emulated_probe(), skewless_stepped_probe();
__asm__(
    ".pushsection .text\n.balign 16\n"
    ".globl skewless_emulated_probe, skewless_stepped_probe\n"
    ".hidden skewless_emulated_probe, skewless_stepped_probe\n"
    "skewless_emulated_probe: nop\nret\n"
    "skewless_stepped_probe: " SKEWLESS_STEPPED_INSTRUCTION "\nret\n.popsection");

namespace skewless::capture {
namespace {

// The median of a few rounds, since any one may be preempted.
Nanos time_of_call(void (*function)()) {
  constexpr Nanos kCalls = 32;
  std::array<Nanos, 7> rounds{};
  for (Nanos& round : rounds) {
    const Nanos start = now();
    for (Nanos call = 0; call < kCalls; ++call) function();
    round = (now() - start) / kCalls;
  }
  std::ranges::sort(rounds);
  return rounds[rounds.size() / 2];
}

}  // namespace

TrapCost measure_trap_cost(int program) {
  skl_probe idle{};
  idle.role = SKL_PROBE_IDLE;
  std::vector<kernel::Uprobe> probes;
  for (const process::Mapping& mapping : process::read_executable_mappings(getpid(), 0))
    for (void (*function)() : {skewless_emulated_probe, skewless_stepped_probe})
      if (const auto address = reinterpret_cast<Address>(function); mapping.contains(address))
        probes.push_back({mapping.to_file(address), idle.cookie});
  TrapCost cost;
  const Fd file = open_regular("/proc/self/exe");
  // Under the dynamic linker by name, that file is not ours.
  if (probes.size() != 2 || read_at(file.get(), probes[1].offset, 4) !=
                                std::string_view(reinterpret_cast<const char*>(skewless_stepped_probe), 4))
    return cost;
  cost.links = kernel::attach_uprobes(program, file.get(), probes, getpid());
  if (cost.links.empty()) return cost;
  cost.emulated = time_of_call(skewless_emulated_probe);
  cost.stepped = time_of_call(skewless_stepped_probe);
  return cost;
}

}  // namespace skewless::capture
