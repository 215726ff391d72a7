// Giving the memory in which an interpreter generates code its unwind rule. See abi/step_jit.h.
#pragma once

#include "core/process/process_table.h"
#include "core/scripts/script_stack.h"
#include "core/tables/table_store.h"

namespace skewless::runtimes {

// For code that `callers` enters, and whose return address is among the `words` from `first_word` above the stack
// pointer. `saved_fp` is where it keeps the callers' frame pointer, in bytes from the CFA, or 0. Only x86-64 needs one:
// on arm64 these compilers keep frame records.
JitRule jit_rule(unwind::FunctionRange callers, std::int64_t first_word, std::int64_t words, std::int64_t saved_fp = 0);
unwind::FunctionRange all_code_of(const elf::ElfFile& file);

// For a mapping that has just been opened, in a process that has this interpreter.
void describe_jit_code(const process::Process& process, const process::Mapping& mapping, MappedInterpreter& interpreter,
                       tables::TableStore& tables);

}  // namespace skewless::runtimes
