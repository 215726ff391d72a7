// Where a file's thread-local variables are, for abi/thread_locals.h.
#pragma once

#include "abi/thread_locals.h"
#include "capture/runtimes/common/host_reader.h"
#include "core/elf/elf_file.h"

namespace skewless::runtimes {

// It has no words if they cannot be found.
skl_thread_locals find_thread_locals(const elf::ElfFile& file);

}  // namespace skewless::runtimes
