// Sending profiles over OTLP/HTTP, as its specification asks.
#pragma once

#include "apps/share/endpoint.h"

namespace skewless::share {

// The specification allows 64 MiB. With the sample that ends it, a request stays under the 4 MiB of a gRPC hop behind
// the server.
inline constexpr std::size_t kOtlpRequestBytes = std::size_t{5} << 19;

// What the server made of a request that it took. It must not be sent again.
struct OtlpReceipt {
  bool is_whole = true;
  std::string notice;  // for the user, or empty
};

Endpoint otlp_endpoint(const std::string& address, std::vector<Header> headers);
// Blocks as Endpoint::post() does, and throws Error.
OtlpReceipt post_otlp(const Endpoint& endpoint, std::string_view request);

}  // namespace skewless::share
