// Code that a program has copied out of its file into other memory at the same address, mostly to get huge pages.
#pragma once

#include <vector>

#include "core/elf/elf_file.h"
#include "core/process/process_table.h"

namespace skewless::process {

// What is left of a new mapping without the parts that only repeat the file mappings under them. Those stay in force.
std::vector<Mapping> without_copied_code(const Process& process, const Mapping& fresh);

// The file mappings that were replaced by copies before we watched. `mappings` are the process's executable ones.
// The file is known by its other segments, which lie beside the copy.
std::vector<Mapping> find_originals(const Process& process, const std::vector<Mapping>& mappings);

// Where inside `copy` the code of `file` could belong, given that `neighbour` maps a part of it. They have no backing.
std::vector<Mapping> places_of_code(const elf::ElfFile& file, const Mapping& neighbour, const Mapping& copy);

}  // namespace skewless::process
