#pragma once

#include "core/tables/table_store.h"

namespace skewless::tables {

// The number of the rule for all of a mapping that has no file. JIT compilers keep frame pointers, which need none;
// but CPython 3.12 names each Python function by a copy of one small trampoline that keeps no frame pointer, and
// LuaJIT's traces use it for data. Erlang's frames lie on stacks of its own, away from those of the C code that it
// calls.
std::uint32_t rule_without_file(const process::Process& process, const process::Mapping& mapping, TableStore& tables);

}  // namespace skewless::tables
