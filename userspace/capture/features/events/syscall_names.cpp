#include "capture/features/events/syscall_names.h"

#include <fmt/format.h>
#include <seccomp.h>

#include <memory>

#include "abi/events.h"

namespace skewless::capture {

std::string syscall_name(std::uint64_t number) {
  if (number >= SKL_SYSCALL_32_BIT) return fmt::format("syscall_32_bit_{}", number - SKL_SYSCALL_32_BIT);
  const std::unique_ptr<char, void (*)(void*)> name(
      seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, static_cast<int>(number)), std::free);
  return name ? name.get() : fmt::format("syscall_{}", number);
}

}  // namespace skewless::capture
