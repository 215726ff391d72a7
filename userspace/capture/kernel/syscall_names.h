#pragma once

#include <cstdint>
#include <string>

namespace skewless::kernel {

// For a number as bpf/abi/events.h sends it. One that libseccomp does not know is "syscall_NUMBER".
std::string syscall_name(std::uint64_t number);

}  // namespace skewless::kernel
