#include "apps/share/endpoint.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <charconv>
#include <csignal>
#include <ctime>
#include <random>
#include <thread>

#include "core/base/error.h"
#include "core/base/text.h"

namespace skewless::share {
namespace {

constexpr int kAttempts = 3;
constexpr std::chrono::seconds kAttemptTimeout{10};
constexpr std::chrono::milliseconds kFirstBackoff{500};
constexpr std::chrono::seconds kLongestRetryWait{60};
constexpr std::size_t kLongestQuote = 300;

// The header gives seconds or a date. 0 if it is absent or neither.
std::chrono::seconds retry_wait(const std::string& header) {
  std::uint32_t seconds = 0;
  std::tm date{};
  if (strptime(header.c_str(), "%a, %d %b %Y %T GMT", &date) != nullptr)
    return std::chrono::seconds(timegm(&date) - std::time(nullptr));
  std::from_chars(header.data(), header.data() + header.size(), seconds);
  return std::chrono::seconds(seconds);
}

// Hosts that failed together must not come back together.
std::chrono::milliseconds jitter(std::chrono::milliseconds most) {
  std::random_device random;
  return std::chrono::milliseconds(random() % most.count());
}

}  // namespace

Header parse_header(const std::string& text) {
  const std::size_t split = std::min(text.find_first_of("=:"), text.size());
  Header header{boost::trim_copy(text.substr(0, split)),
                boost::trim_copy(text.substr(std::min(split + 1, text.size())))};
  const auto fits_name = boost::is_alnum() || boost::is_any_of("!#$%&'*+-.^_`|~");
  if (header.name.empty() || header.value.empty() || !std::ranges::all_of(header.name, fits_name))
    fail_usage("a header is written KEY=VALUE, as in X-Scope-OrgID=shop.");
  if (!std::ranges::all_of(header.value, [](char letter) { return letter >= ' ' && letter <= '~'; }))
    fail_usage("a header's value must be printable ASCII, on one line.");
  if (boost::istarts_with(header.name, "Content-") || boost::iequals(header.name, "Transfer-Encoding"))
    fail_usage("the headers that describe the body are set by skewless. Leave this one out.");
  return header;
}

Url parse_push_url(const std::string& text) {
  auto url = http().parse_url(text);
  if (!url)
    fail_usage(
        "the address to push to is not valid. Write it like http://HOST:4040 or https://USER:PASSWORD@HOST, with "
        "percent escapes in the password.");
  return *url;
}

Endpoint::Endpoint(Url url, std::vector<Header> headers, Protocol protocol)
    : url_(std::move(url)), headers_(std::move(headers)), protocol_(protocol) {
  std::signal(SIGPIPE, SIG_IGN);
}

std::string Endpoint::quote(std::string text) const {
  // The last word of "Bearer TOKEN" is the secret.
  for (const Header& header : headers_)
    boost::replace_all(text, header.value.substr(header.value.rfind(' ') + 1), "[hidden]");
  if (!url_.password.empty()) boost::replace_all(text, url_.password, "[hidden]");
  text.resize(std::min(text.size(), kLongestQuote));
  return printable(text.erase(text.find_last_not_of(" \r\n.") + 1));
}

void Endpoint::fail_with(const Reply& reply) const {
  const std::string said = reply.status == 0 ? "" : quote(protocol_.error_text(reply.text));
  std::string cause =
      reply.status == 0 ? reply.text : fmt::format("HTTP {}{}{}", reply.status, said.empty() ? "" : ", ", said);
  if (!reply.retry_after.empty()) cause += fmt::format(" (Retry-After: {:.40})", quote(reply.retry_after));
  const char* remedy = "the address and the server";
  if (reply.status == 401 || reply.status == 403) remedy = "--push-header, or the USER:PASSWORD@ in the address";
  if (reply.status == 404) remedy = "the address, --push-format, and that the server takes profiles";
  fail("cannot push to {}: {}. Check {}.", address(), cause, remedy);
}

std::string Endpoint::post(std::string_view body) const {
  Post post{.url = url_,
            .content_type = protocol_.content_type,
            .headers = headers_,
            .body = body,
            .timeout = kAttemptTimeout};
  if (protocol_.is_gzipped) post.headers.push_back({"Content-Encoding", "gzip"});
  std::chrono::milliseconds backoff = kFirstBackoff;
  for (int attempt = 1;; ++attempt, backoff *= 3) {
    Reply reply = http().post(post);
    if (reply.text.size() > kLargestReply) fail_with({.text = "its answer is over 4 MiB"});
    if (reply.status / 100 == 2) return std::move(reply.text);
    const bool may_pass = reply.status == 0 || protocol_.is_retryable(reply.status);
    const std::chrono::milliseconds asked = retry_wait(reply.retry_after);
    if (!may_pass || attempt == kAttempts || asked > kLongestRetryWait) fail_with(reply);
    std::this_thread::sleep_for(std::max(asked, backoff) + jitter(backoff / 2));
  }
}

}  // namespace skewless::share
