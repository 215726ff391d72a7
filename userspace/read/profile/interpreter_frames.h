// Which native frames are only an interpreter's way from one script function to the next.
#pragma once

#include <string_view>

namespace skewless::profile {

// `library` is a file's name without its folder. An interpreter's function that has no name counts as plumbing, so
// that its time goes to the script's line.
bool is_interpreter_plumbing(std::string_view function, std::string_view library, bool named);

}  // namespace skewless::profile
