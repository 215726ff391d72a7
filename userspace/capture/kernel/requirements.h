// What a capture needs of the machine. Each check throws an Error whose message names the cause and the remedy.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"

namespace skewless::kernel {

// Not 1000, so that it cannot keep step with work that repeats every millisecond.
inline constexpr std::uint32_t kDefaultFrequency = 997;

// What keeps BPF from being used, though plain perf events may work.
struct BpfUnavailable : Error {
  BpfUnavailable(std::string why, std::string what_to_do)
      : Error(fmt::format("cannot sample with BPF: {}. {}", why, what_to_do)),
        cause(std::move(why)),
        remedy(std::move(what_to_do)) {}
  std::string cause;
  std::string remedy;
};

bool has_capability(int capability);

// These throw that. The last is the other three together.
void require_privileges();
void require_btf();
void require_safe_ring_buffer();
void require_bpf();

// That /proc shows the pids of our own namespace.
void require_own_proc();
// Enough for the programs, the maps and the events of every CPU, and for a few files.
void require_descriptors();
void require_frequency(std::uint32_t hertz);

// Whether a kernel can deadlock when a BPF program reads user memory from a perf interrupt. The arguments are those
// of uname -r and uname -v.
bool may_hang_reading_user_memory(std::string_view release, std::string_view version);
// Likewise, when one writes to a ring buffer from an interrupt.
bool may_hang_in_ring_buffer(std::string_view release, std::string_view version);
// For this kernel. SKEWLESS_ASSUME_KERNEL, such as "6.2.0" or "6.6.1 PREEMPT_RT", can make each of these true, and
// never false.
bool may_hang_reading_user_memory();
// From Linux 6.11 a return probe makes a system call, for which a seccomp filter could kill the process until 6.14.
bool may_kill_by_return_probe();
// They came in 6.13, and so are used from 6.14.
bool lacks_safe_uprobe_sessions();
// Whether that variable names a release from before this one, so that its tracepoints are to be done without.
bool is_assumed_older_than(int major, int minor);

// A list as in "0-3,8". Throws a usage error.
std::vector<int> parse_cpu_list(std::string_view list);
std::vector<int> online_cpus();
std::vector<int> present_cpus();  // online or not

bool in_nested_pid_namespace();

}  // namespace skewless::kernel
