// What a native frame means to someone who wrote a script, or asked for memory. `library` is a file's name without its
// folder.
#pragma once

#include <cstdint>
#include <string_view>

namespace skewless::profile {

enum class NativeRole : std::uint8_t {
  plumbing,  // an interpreter's way from one script function to the next
  helper,    // how the runtime does what a line says: reference counts, arithmetic, lookups, built-in types
  system,    // libc and its like, which work for whoever calls them
  own_work,  // an extension, a library or the garbage collector
};

// An interpreter's function that has no name counts as plumbing, so that its time goes to the script's line.
NativeRole role_of(std::string_view function, std::string_view library, std::string_view source_file, bool named);

// Whether it is only the way from a program's request for memory to the allocator.
bool is_allocator_frame(std::string_view function, std::string_view library);
// Likewise in a managed heap, for a frame that is not a script's.
bool is_runtime_frame(std::string_view function, std::string_view library);

}  // namespace skewless::profile
