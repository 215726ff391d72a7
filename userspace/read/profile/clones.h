#pragma once

#include <string>
#include <string_view>

namespace skewless::profile {

// The function of which the compiler, the linker or BOLT made this piece or copy: "f" for "f.isra.0.cold", and "g(int)"
// for "g(int) (.lto_priv.0)". Other names come back unchanged.
std::string without_clone_suffix(std::string_view name);

// Without a return type, template arguments or parameters.
std::string_view bare_name(std::string_view function);

}  // namespace skewless::profile
