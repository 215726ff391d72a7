#pragma once

#include <string>

namespace skewless::share {

struct Url {
  std::string origin;  // "https://host:8443", as a browser spells it
  std::string path;    // without a final slash
  std::string user;    // these two are decoded
  std::string password;
};

struct Header {
  std::string name;
  std::string value;  // may be a secret
};

}  // namespace skewless::share
