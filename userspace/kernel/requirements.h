// What a capture needs of the machine. Each check throws an Error whose message names the cause and the remedy.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace skewless::kernel {

// Not 1000, so that it cannot keep step with work that repeats every millisecond.
inline constexpr std::uint32_t kDefaultFrequency = 997;

void require_privileges();
void require_btf();
// That /proc shows the pids of our own namespace.
void require_own_proc();
// Enough for the programs, the maps and the events of every CPU, and for a few files.
void require_descriptors();
void require_frequency(std::uint32_t hertz);

// Whether a kernel can deadlock when a BPF program reads user memory from a perf interrupt. The arguments are those
// of uname -r and uname -v.
bool may_hang_reading_user_memory(std::string_view release, std::string_view version);
// The same for this one. SKEWLESS_ASSUME_KERNEL, a release such as 6.2.0, can make it true, and never false.
bool may_hang_reading_user_memory();

// A list as in "0-3,8". Throws a usage error.
std::vector<int> parse_cpu_list(std::string_view list);
std::vector<int> online_cpus();

bool in_nested_pid_namespace();

}  // namespace skewless::kernel
