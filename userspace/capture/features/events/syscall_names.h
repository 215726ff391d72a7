#pragma once

#include <cstdint>
#include <string>

namespace skewless::capture {

// For a number as bpf/abi/events.h sends it. One that libseccomp does not know is "syscall_NUMBER".
std::string syscall_name(std::uint64_t number);

}  // namespace skewless::capture
