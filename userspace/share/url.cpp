#include "share/url.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

namespace skewless::share {
namespace {

std::string percent_decoded(std::string_view text) {
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); ++at) {
    std::uint8_t byte = 0;
    const bool escaped = text[at] == '%' && at + 2 < text.size() &&
                         std::from_chars(&text[at + 1], &text[at + 1] + 2, byte, 16).ptr == &text[at + 1] + 2;
    bytes += escaped ? static_cast<char>(byte) : text[at];
    if (escaped) at += 2;
  }
  return bytes;
}

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

}  // namespace

std::optional<Url> parse_url(std::string_view text) {
  constexpr auto kNone = std::string_view::npos;
  const std::size_t slashes = text.find("://");
  const std::string scheme = in_lower_case(text.substr(0, slashes));
  const auto is_unfit = [](char letter) { return letter <= ' ' || letter > '~' || letter == '?' || letter == '#'; };
  if (slashes == kNone || (scheme != "http" && scheme != "https") || std::ranges::any_of(text, is_unfit))
    return std::nullopt;
  text.remove_prefix(slashes + 3);
  std::string_view host = text.substr(0, text.find('/'));
  Url url{.path = std::string(text.substr(host.size()))};
  while (url.path.ends_with('/')) url.path.pop_back();
  if (const std::size_t at = host.rfind('@'); at != kNone) {
    const std::size_t colon = std::min(host.find(':'), at);
    url.user = percent_decoded(host.substr(0, colon));
    if (colon < at) url.password = percent_decoded(host.substr(colon + 1, at - colon - 1));
    host.remove_prefix(at + 1);
  }
  const std::uint16_t usual_port = scheme == "http" ? 80 : 443;
  std::uint16_t port = usual_port;
  if (const std::size_t colon = host.rfind(':'); colon != kNone && !host.ends_with(']')) {
    const auto [end, error] = std::from_chars(host.data() + colon + 1, host.data() + host.size(), port);
    if (error != std::errc{} || end != host.data() + host.size() || port == 0) return std::nullopt;
    host = host.substr(0, colon);
  }
  const bool bracketed = host.size() > 2 && host.starts_with('[') && host.ends_with(']');
  if (host.empty() || host.size() > 253 || (!bracketed && host.find_first_of(":[]") != kNone)) return std::nullopt;
  url.origin =
      fmt::format("{}://{}{}", scheme, in_lower_case(host), port == usual_port ? "" : fmt::format(":{}", port));
  return url;
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool plain = std::isalnum(byte) != 0 || letter == '-' || letter == '.' || letter == '_';
    encoded += plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

}  // namespace skewless::share
