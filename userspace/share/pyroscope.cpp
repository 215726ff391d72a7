#include "share/pyroscope.h"

#include <algorithm>
#include <csignal>
#include <functional>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "share/http.h"
#include "share/url.h"

namespace skewless::share {
namespace {

constexpr int kAttempts = 3;
constexpr std::chrono::seconds kAttemptTimeout(10);
constexpr std::chrono::milliseconds kFirstBackoff(500);
constexpr std::string_view kServiceLabel = "service_name";

// The address is not repeated in the message, as it may hold a password.
Url server_of(const std::string& text) {
  auto url = parse_url(text);
  if (!url)
    fail_usage("the address to push to is not valid. Write it like http://HOST:4040 or https://USER:PASSWORD@HOST.");
  if (!url->path.ends_with("/ingest")) url->path += "/ingest";
  return *url;
}

bool fits_label_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.';
}
bool fits_service_name(char letter) { return fits_label_name(letter) || letter == '-' || letter == '/'; }

// "service{key=value,key=value}", a form that has no escapes.
std::string series_name(const PushRequest& request) {
  std::string service = request.default_service_name.empty() ? "skewless" : request.default_service_name;
  std::ranges::replace_if(service, std::not_fn(fits_service_name), '_');
  std::string pairs;
  for (const auto& [key, value] : request.labels) {
    if (key == kServiceLabel)
      service = value;
    else
      pairs += fmt::format("{}{}={}", pairs.empty() ? "" : ",", key, value);
  }
  return fmt::format("{}{{{}}}", service, pairs);
}

}  // namespace

void check_push_url(const std::string& url) { server_of(url); }

void check_push_labels(const std::vector<recording::Label>& labels) {
  for (const auto& [key, value] : labels) {
    if (key.empty() || !std::ranges::all_of(key, fits_label_name) ||
        std::isdigit(static_cast<unsigned char>(key[0])) != 0 || key.starts_with("__"))
      fail_usage("Pyroscope takes no label called '{}'. Begin with a letter, and use letters, digits, '_' and '.'.",
                 key);
    if (key == kServiceLabel && (value.empty() || !std::ranges::all_of(value, fits_service_name)))
      fail_usage("Pyroscope takes no service called '{}'. Use letters, digits, '_', '.', '-' and '/'.", value);
    if (value.find_first_of(",}") != std::string::npos || printable(value) != value)
      fail_usage("Pyroscope cannot take the value of the label '{}'. Leave out ',', '}}' and control characters.", key);
  }
}

void push(const PushRequest& request) {
  const Url url = server_of(request.url);
  check_push_labels(request.labels);
  std::signal(SIGPIPE, SIG_IGN);
  const Post post{
      .origin = url.origin,
      .target = fmt::format("{}?name={}&from={}&until={}&format=pprof&sampleRate={}&spyName=skewless", url.path,
                            percent_encoded(series_name(request)), request.start_unix / kSecond,
                            (request.end_unix + kSecond - 1) / kSecond, request.frequency),
      .user = url.user,
      .password = url.password,
      .body = request.pprof,
      .timeout = kAttemptTimeout,
  };
  for (int attempt = 1;; ++attempt) {
    Reply reply = http().post(post);
    if (reply.status / 100 == 2) return;
    const bool may_pass = reply.status == 0 || reply.status == 408 || reply.status == 429 || reply.status >= 500;
    if (may_pass && attempt < kAttempts) {
      std::this_thread::sleep_for(kFirstBackoff * attempt * attempt);
      continue;
    }
    reply.text.erase(reply.text.find_last_not_of(" \r\n.") + 1);
    const std::string cause =
        reply.status == 0 ? reply.text
                          : fmt::format("HTTP {}{}{}", reply.status, reply.text.empty() ? "" : ", ", reply.text);
    fail("cannot push to {}{}: {}. Check the {}.", url.origin, url.path, cause,
         reply.status == 401 || reply.status == 403 ? "USER:PASSWORD@ in the address" : "address and the server");
  }
}

}  // namespace skewless::share
