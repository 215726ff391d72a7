// Probes on the instructions of a file.
#pragma once

#include <span>
#include <vector>

#include "core/base/fd.h"
#include "core/base/units.h"

struct bpf_program;

namespace skewless::kernel {

struct Uprobe {
  FileOffset offset = 0;
  std::uint64_t cookie = 0;
  bool is_on_return = false;  // only without sessions
};

// With sessions, one link holds many probes and removes them at once, and a program is run again when the function
// returns if it gave 0. Without, each probe is a perf event, which takes the kernel tens of milliseconds to remove.
bool has_uprobe_sessions();

// Call it for every program before it is loaded. A probe's program and those that it calls must be of one kind.
void prepare_for_uprobes(bpf_program* program);

// The probes are in process `pid` alone, or with 0 in every process that maps the file. They last as long as the
// descriptors. It gives none, with errno set, if one fails.
std::vector<Fd> attach_uprobes(int program, int file, std::span<const Uprobe> probes, Pid pid);

}  // namespace skewless::kernel
