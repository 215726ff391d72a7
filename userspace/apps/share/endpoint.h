// A server that profiles are posted to, whatever its protocol.
#pragma once

#include "apps/share/http.h"

namespace skewless::share {

// "KEY=VALUE", or "KEY: VALUE" as curl takes it. The usage Error for a bad one does not repeat it.
Header parse_header(const std::string& text);
// Likewise for an address, which may hold a password.
Url parse_push_url(const std::string& text);

// Use it without privilege.
class Endpoint {
 public:
  struct Protocol {
    const char* content_type;
    bool is_gzipped;  // the bodies are
    bool (*is_retryable)(int status);
    std::string (*error_text)(const std::string& body);
  };

  Endpoint(Url url, std::vector<Header> headers, Protocol protocol);

  // Gives the body of a successful reply. Blocks for up to 3 attempts, and throws Error.
  std::string post(std::string_view body) const;
  std::string address() const { return url_.origin + url_.path; }
  // What the server said, shortened, and without the secrets that it may have repeated.
  std::string quote(std::string text) const;

 private:
  [[noreturn]] void fail_with(const Reply& reply) const;

  Url url_;
  std::vector<Header> headers_;
  Protocol protocol_;
};

}  // namespace skewless::share
