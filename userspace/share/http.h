// HTTP, through cpp-httplib in a module that is loaded on first use.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

namespace skewless::share {

struct Post {
  std::string origin;
  std::string target;  // path and query, encoded
  std::string user;    // for basic authentication, or empty
  std::string password;
  std::string_view body;
  std::chrono::seconds timeout{};  // for all of it, once the host's name is resolved
};

struct Reply {
  int status = 0;    // 0 if there was none
  std::string text;  // the start of its body, or what went wrong
};

// One file on 127.0.0.1.
struct Site {
  int port = 0;  // 0: any
  std::string path;
  std::string_view bytes;
  std::string reader_origin;  // the one web page that may read it
};

struct Serving {
  int port = 0;                  // 0 if it could not be had, with errno set
  std::shared_ptr<void> server;  // runs on threads of its own for as long as this lives
};

struct Http {
  Reply (*post)(const Post& request);
  Serving (*serve)(const Site& site);
};

// Throws if the library is not installed.
const Http& http();

}  // namespace skewless::share
