#include "apps/share/http/urls.h"

#include <uriparser/Uri.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <memory>

namespace skewless::share {
namespace {

std::string text_of(const UriTextRangeA& range) { return {range.first, range.afterLast}; }

std::string percent_decoded(std::string text) {
  text.resize(static_cast<std::size_t>(uriUnescapeInPlaceA(text.data()) - text.data()));
  return text;
}

}  // namespace

std::optional<Url> parse_url(const std::string& text) {
  UriUriA uri{};
  if (uriParseSingleUriExA(&uri, text.data(), text.data() + text.size(), nullptr) != URI_SUCCESS) return std::nullopt;
  const std::unique_ptr<UriUriA, void (*)(UriUriA*)> owner(&uri, uriFreeUriMembersA);
  if (uriNormalizeSyntaxExA(&uri, URI_NORMALIZE_SCHEME | URI_NORMALIZE_HOST) != URI_SUCCESS) return std::nullopt;
  const std::string scheme = text_of(uri.scheme);
  const std::string host = text_of(uri.hostText);
  if ((scheme != "http" && scheme != "https") || host.empty() || uri.query.first != nullptr ||
      uri.fragment.first != nullptr)
    return std::nullopt;
  const std::uint16_t usual_port = scheme == "http" ? 80 : 443;
  std::uint16_t port = usual_port;
  if (uri.portText.first != nullptr &&
      (std::from_chars(uri.portText.first, uri.portText.afterLast, port).ec != std::errc{} || port == 0))
    return std::nullopt;

  Url url{.origin = scheme + "://" + (uri.hostData.ip6 != nullptr ? "[" + host + "]" : host)};
  if (port != usual_port) url.origin += ":" + std::to_string(port);
  for (const UriPathSegmentA* segment = uri.pathHead; segment != nullptr; segment = segment->next)
    url.path += "/" + text_of(segment->text);
  while (url.path.ends_with('/')) url.path.pop_back();
  const std::string login = text_of(uri.userInfo);
  const std::size_t colon = std::min(login.find(':'), login.size());
  url.user = percent_decoded(login.substr(0, colon));
  url.password = percent_decoded(login.substr(std::min(colon + 1, login.size())));
  return url;
}

std::string percent_encoded(const std::string& text) {
  std::string encoded(3 * text.size(), '\0');
  const char* end = uriEscapeA(text.c_str(), encoded.data(), URI_FALSE, URI_FALSE);
  encoded.resize(static_cast<std::size_t>(end - encoded.data()));
  return encoded;
}

}  // namespace skewless::share
