#include "capture/kernel/syscall_names.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <algorithm>
#include <utility>

#include "abi/events.h"

namespace skewless::kernel {
namespace {

constexpr std::pair<std::uint64_t, const char*> kSyscallNames[] = {
#include "syscall_names.inc"
};

}  // namespace

std::string syscall_name(std::uint64_t number) {
  if (number >= SKL_SYSCALL_32_BIT) return fmt::format("syscall_32_bit_{}", number - SKL_SYSCALL_32_BIT);
  const auto* found = std::ranges::find_if(kSyscallNames, [&](const auto& entry) { return entry.first == number; });
  return found == std::end(kSyscallNames) ? fmt::format("syscall_{}", number) : found->second;
}

}  // namespace skewless::kernel
