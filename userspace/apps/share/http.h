// HTTP and URLs, through cpp-httplib and uriparser in a module that is loaded on first use.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

struct Post {
  Url url;  // its user, if it has one, is for basic authentication
  std::string content_type;
  std::vector<Header> headers;
  std::string_view body;
  std::chrono::seconds timeout{};  // for all of it, once the host's name is resolved
};

inline constexpr std::size_t kLargestReply = std::size_t{4} << 20;

struct Reply {
  int status = 0;           // 0 if there was none
  std::string text;         // its body, until that is over kLargestReply; or what went wrong
  std::string retry_after;  // that header
};

// One file on 127.0.0.1.
struct Site {
  int port = 0;  // 0: any
  std::string path;
  std::string_view bytes;
  std::string reader_origin;                    // the one web page that may read it
  std::function<bool(int client_port)> admits;  // called on the server's threads
};

struct Serving {
  int port = 0;                  // 0 if it could not be had, with errno set
  std::shared_ptr<void> server;  // runs on threads of its own for as long as this lives
};

struct Http {
  Reply (*post)(const Post& request);
  Serving (*serve)(const Site& site);
  // An http or https address with no query or fragment.
  std::optional<Url> (*parse_url)(const std::string& text);
  std::string (*percent_encoded)(const std::string& text);
};

// Throws if a library is not installed.
const Http& http();

}  // namespace skewless::share
