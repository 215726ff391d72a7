// The module's URL functions, which share/http.h describes.
#pragma once

#include "apps/share/http.h"

namespace skewless::share {

std::optional<Url> parse_url(const std::string& text);
std::string percent_encoded(const std::string& text);

}  // namespace skewless::share
