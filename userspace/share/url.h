#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace skewless::share {

struct Url {
  std::string origin;  // "https://host:8443", as a browser spells it
  std::string path;    // without a final slash
  std::string user;    // these two are decoded
  std::string password;
};

// An http or https address with no query or fragment.
std::optional<Url> parse_url(std::string_view text);

std::string percent_encoded(std::string_view text);

}  // namespace skewless::share
