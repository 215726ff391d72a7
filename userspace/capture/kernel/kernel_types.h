// The running kernel's layout of the few structures that our programs read.
#pragma once

#include "core/base/fd.h"

namespace skewless::kernel {

// A file of BTF for libbpf to relocate `object` against, with the kernel's version of each type that it names. Reading
// all of the kernel's own takes longer than the rest of a start, so the excerpt is cached, as `name`, until the next
// boot.
Fd excerpt_of_kernel_types(std::string_view name, std::string_view object);

}  // namespace skewless::kernel
