// Telling which interpreter a file holds, and guessing that from a name.
#pragma once

#include "core/scripts/script_stack.h"

namespace skewless::runtimes {

// Null for most files.
std::shared_ptr<Interpreter> recognize_interpreter(const elf::ElfFile& file);

// The kind that a file's name alone suggests, or null.
const InterpreterKind* kind_named_by(std::string_view path);
// Whether that is one whose stacks cannot be finished from a copy.
bool is_likely_virtual_machine(std::string_view path);
// Those that the words of a command suggest, or the "#!" line of its program.
std::vector<const InterpreterKind*> likely_kinds_in(const std::string& command_line);

}  // namespace skewless::runtimes
