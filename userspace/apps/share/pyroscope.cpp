#include "apps/share/pyroscope.h"

#include <algorithm>
#include <charconv>
#include <csignal>
#include <ctime>
#include <protozero/pbf_writer.hpp>
#include <set>
#include <thread>

#include "apps/share/http.h"
#include "core/base/error.h"
#include "core/base/text.h"

namespace skewless::share {
namespace {

using namespace std::chrono_literals;

constexpr int kAttempts = 3;
constexpr std::chrono::seconds kAttemptTimeout = 10s;
constexpr std::chrono::milliseconds kFirstBackoff = 500ms;
constexpr std::chrono::seconds kLongestRetryWait = 60s;
constexpr double kBytesEachSecond = 4 * kMiB;
constexpr std::size_t kMostLabels = 30;  // with the name and the service's
constexpr std::size_t kLongestLabelKey = 1024;
constexpr std::size_t kLongestLabelValue = 2048;
constexpr std::string_view kServiceLabel = "service_name";
constexpr std::string_view kMethod = "/push.v1.PusherService/Push";

// Field numbers of push.proto, each named for its message and field.
enum : protozero::pbf_tag_type { kRequestSeries = 1, kSeriesLabel = 1, kSeriesSample = 2, kSampleProfile = 1 };
enum : protozero::pbf_tag_type { kPairName = 1, kPairValue = 2 };

// The address is not repeated in the message, as it may hold a password.
Url server_of(const std::string& text) {
  auto url = http().parse_url(text);
  if (!url)
    fail_usage(
        "the address to push to is not valid. Write it like http://HOST:4040 or https://USER:PASSWORD@HOST, with "
        "percent escapes in the password.");
  for (const std::string_view endpoint : {std::string_view("/ingest"), kMethod})
    if (url->path.ends_with(endpoint)) url->path.resize(url->path.size() - endpoint.size());
  url->path += kMethod;
  return *url;
}

bool fits_label_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.';
}

// The header gives seconds or a date. 0 if it is absent or neither.
std::chrono::seconds retry_wait(const std::string& header) {
  std::uint32_t seconds = 0;
  std::tm date{};
  if (strptime(header.c_str(), "%a, %d %b %Y %T GMT", &date) != nullptr)
    return std::chrono::seconds(timegm(&date) - std::time(nullptr));
  std::from_chars(header.data(), header.data() + header.size(), seconds);
  return std::chrono::seconds(seconds);
}

[[noreturn]] void fail_to_push(const Url& server, Reply reply) {
  reply.text.erase(reply.text.find_last_not_of(" \r\n.") + 1);
  std::string cause = reply.status == 0
                          ? reply.text
                          : fmt::format("HTTP {}{}{}", reply.status, reply.text.empty() ? "" : ", ", reply.text);
  if (!reply.retry_after.empty()) cause += fmt::format(" (Retry-After: {:.40})", reply.retry_after);
  fail("cannot push to {}{}: {}. Check the {}.", server.origin, server.path, cause,
       reply.status == 401 || reply.status == 403 ? "USER:PASSWORD@ in the address" : "address and the server");
}

}  // namespace

void check_push_url(const std::string& url) { server_of(url); }

void check_push_labels(const std::vector<recording::Label>& labels) {
  std::set<std::string> keys;
  for (auto [key, value] : labels) {
    if (key.empty() || key.size() > kLongestLabelKey || !std::ranges::all_of(key, fits_label_name) ||
        std::isdigit(static_cast<unsigned char>(key[0])) != 0 || key.starts_with("__"))
      fail_usage("Pyroscope takes no label called '{}'. Begin with a letter, and use letters, digits, '_' and '.'.",
                 key);
    if (value.empty() || value.size() > kLongestLabelValue || printable(value) != value)
      fail_usage("Pyroscope cannot take the value of the label '{}'. Give 1 to {} bytes of printable UTF-8.", key,
                 kLongestLabelValue);
    std::ranges::replace(key, '.', '_');  // as some servers do
    if (!keys.insert(key).second) fail_usage("Pyroscope takes the label '{}' only once. Leave one out.", key);
  }
  keys.erase(std::string(kServiceLabel));
  if (keys.size() > kMostLabels - 2)
    fail_usage("Pyroscope takes {} labels besides service_name. Leave some out.", kMostLabels - 2);
}

Pusher::Pusher(const std::string& url, const std::vector<recording::Label>& labels,
               const std::string& default_service_name)
    : server_(server_of(url)), labels_(labels) {
  check_push_labels(labels);
  const auto is_service = [](const recording::Label& label) {
    return label.key == kServiceLabel || label.key == "service.name";
  };
  auto service = std::ranges::find_if(labels_, is_service);
  if (service == labels_.end())
    service = labels_.insert(service, {"", default_service_name.empty() ? "skewless" : default_service_name});
  service->key = kServiceLabel;
  std::signal(SIGPIPE, SIG_IGN);
}

std::string Pusher::encode(const std::string& name, std::string_view gzipped_pprof) const {
  std::vector<recording::Label> labels = labels_;
  labels.push_back({"__name__", name});
  std::ranges::sort(labels, {}, &recording::Label::key);
  std::string bytes;
  {
    protozero::pbf_writer request(bytes);
    protozero::pbf_writer series(request, kRequestSeries);
    for (const auto& [key, value] : labels) {
      protozero::pbf_writer pair(series, kSeriesLabel);
      pair.add_string(kPairName, key);
      pair.add_string(kPairValue, value);
    }
    protozero::pbf_writer(series, kSeriesSample).add_bytes(kSampleProfile, gzipped_pprof.data(), gzipped_pprof.size());
  }
  return bytes;
}

void Pusher::push(const std::string& name, std::string_view gzipped_pprof, std::size_t plain_bytes) {
  if (std::exchange(has_pushed_, true))
    std::this_thread::sleep_for(std::chrono::duration<double>(static_cast<double>(plain_bytes) / kBytesEachSecond));
  const std::string body = encode(name, gzipped_pprof);
  const Post post{.url = server_, .content_type = "application/proto", .body = body, .timeout = kAttemptTimeout};
  for (int attempt = 1;; ++attempt) {
    const Reply reply = http().post(post);
    if (reply.status / 100 == 2) return;
    const bool may_pass = reply.status == 0 || reply.status == 408 || reply.status == 429 || reply.status >= 500;
    const std::chrono::milliseconds asked = retry_wait(reply.retry_after);
    if (!may_pass || attempt == kAttempts || asked > kLongestRetryWait) fail_to_push(server_, reply);
    std::this_thread::sleep_for(std::max(asked, kFirstBackoff * attempt * attempt));
  }
}

}  // namespace skewless::share
