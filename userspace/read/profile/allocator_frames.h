// Which frames are only the way from a program's request for memory to the allocator.
#pragma once

#include <string_view>

namespace skewless::profile {

// `library` is a file's name without its folder.
bool is_allocator_frame(std::string_view function, std::string_view library);
// Likewise in a managed heap, for a frame that is not a script's.
bool is_runtime_frame(std::string_view function, std::string_view library);

}  // namespace skewless::profile
