#include "core/recording/script_urls.h"

#include "core/base/strings.h"

namespace skewless::recording {
namespace {

constexpr std::string_view kDataUrlName = "[data URL]";

// A label in a perf map does not say where the name ends and a URL with blanks begins.
std::size_t data_url_in(std::string_view name) {
  for (std::size_t at = 0; (at = name.find("data:", at)) != std::string_view::npos; ++at)
    if ((at == 0 || contains(" :", name.substr(at - 1, 1))) &&
        starts_with_any(name.substr(at), {"data:text/", "data:application/", "data:,", "data:;", "data://"}))
      return at;
  return std::string_view::npos;
}

}  // namespace

std::string without_url_secrets(std::string_view file) {
  if (file.starts_with("data:") || data_url_in(file) != std::string_view::npos) return std::string(kDataUrlName);
  const std::size_t scheme_end = file.find("://");
  // Bundlers and test runners put a query after a plain path too.
  if (const std::size_t query = file.find('?'); scheme_end == std::string_view::npos || query < scheme_end) {
    const bool has_query =
        query != std::string_view::npos && (file.starts_with("file:") || contains(file.substr(query), "="));
    return std::string(has_query ? file.substr(0, query) : file);
  }
  const std::size_t host = scheme_end + 3;
  std::string url(file.substr(0, file.find_first_of("?#", host)));
  if (const std::size_t at = url.rfind('@', url.find('/', host)); at != std::string::npos && at > host)
    url.erase(host, at + 1 - host);
  return url;
}

SourceFrame without_url_secrets(SourceFrame frame) {
  std::string file = without_url_secrets(frame.file);
  if (const std::size_t at = file != frame.file ? frame.function.find(frame.file) : std::string::npos;
      at != std::string::npos)
    frame.function.replace(at, frame.file.size(), file);
  if (const std::size_t at = data_url_in(frame.function); at != std::string::npos) {
    frame.function.erase(at == 0 ? 0 : at - 1);
    file = kDataUrlName;
  } else if (contains(frame.function, "://")) {
    frame.function = without_url_secrets(frame.function);
  }
  frame.file = std::move(file);
  return frame;
}

}  // namespace skewless::recording
