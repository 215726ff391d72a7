// The tables in which libjvm describes its own classes, for debuggers: gHotSpotVMStructs and its companions.
#pragma once

#include <map>

#include "core/scripts/interpreter.h"

namespace skewless::runtimes::hotspot {

// The address in the process of a variable that libjvm exports, or 0.
using FindVariable = std::function<Address(std::string_view name)>;

// Those of `library`, which must outlive the result, in a process that has loaded it with this bias.
FindVariable variables_of(const elf::ElfFile& library, Address bias);

// For "Class::_field" its offset, or its address if it is static; for "Class" its size; for a constant its value.
using Tables = std::map<std::string, std::uint64_t, std::less<>>;
// They are empty or partial until the library's constructors have run.
Tables read_tables(const FindVariable& variable, const ReadMemory& read);

// From the JVM's own name for a class, such as "[Ljava/lang/String;", the one in source code.
std::string type_name(std::string_view internal);

// What the reader needs to know of a JVM. Nothing while that is still starting.
std::optional<Attachment> describe(const FindVariable& variable, std::uint64_t library_bytes, const ReadMemory& read);

}  // namespace skewless::runtimes::hotspot
