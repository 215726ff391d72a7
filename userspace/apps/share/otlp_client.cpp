#include "apps/share/otlp_client.h"

#include <fmt/format.h>

#include <protozero/pbf_reader.hpp>

#include "core/base/sink.h"

namespace skewless::share {
namespace {

// Field numbers of profiles_service.proto and google.rpc.Status, each named for its message and field.
enum : protozero::pbf_tag_type { kResponsePartial = 1, kPartialRejected = 1, kPartialMessage = 2, kStatusMessage = 2 };

// The last field of that number that holds bytes. Throws a protozero::exception if this is no message.
std::string bytes_field(const std::string& message, protozero::pbf_tag_type tag) {
  std::string found;
  for (protozero::pbf_reader reader(message); reader.next(tag, protozero::pbf_wire_type::length_delimited);)
    found = reader.get_string();
  return found;
}

// A proxy answers in plain text.
std::string status_message(const std::string& body) {
  try {
    return bytes_field(body, kStatusMessage);
  } catch (const protozero::exception&) {
    return body;
  }
}

bool otlp_retries(int status) { return status == 429 || status == 502 || status == 503 || status == 504; }

}  // namespace

Endpoint otlp_endpoint(const std::string& address, std::vector<Header> headers) {
  constexpr std::string_view kPath = "/v1development/profiles";
  Url url = parse_push_url(address);
  if (!url.path.ends_with(kPath)) url.path += kPath;
  return {std::move(url), std::move(headers), {"application/x-protobuf", true, otlp_retries, status_message}};
}

OtlpReceipt post_otlp(const Endpoint& endpoint, std::string_view request) {
  std::string body;
  gzip([&](std::string_view more) { body += more; }, [&](const Sink& sink) { sink(request); });
  const std::string response = endpoint.post(body);
  try {
    const std::string partial = bytes_field(response, kResponsePartial);
    protozero::pbf_reader reader(partial);
    const std::int64_t rejected =
        reader.next(kPartialRejected, protozero::pbf_wire_type::varint) ? reader.get_int64() : 0;
    const std::string message = endpoint.quote(bytes_field(partial, kPartialMessage));
    if (rejected != 0)
      return {false, fmt::format("{} rejected {} of a push's profiles: {}.", endpoint.address(), rejected,
                                 message.empty() ? "it gave no reason" : message)};
    return {true, message.empty() ? "" : fmt::format("{} took the push, and warns: {}.", endpoint.address(), message)};
  } catch (const protozero::exception&) {
    return {true, fmt::format("{} took the push, but its answer is not OTLP's: {}. Check that it has the profile.",
                              endpoint.address(), endpoint.quote(response))};
  }
}

}  // namespace skewless::share
