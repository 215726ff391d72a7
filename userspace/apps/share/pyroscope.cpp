#include "apps/share/pyroscope.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <set>
#include <thread>

#include "core/base/error.h"
#include "core/base/text.h"

namespace skewless::share {
namespace {

constexpr double kBytesEachSecond = 4 * kMiB;
constexpr std::size_t kMostLabels = 30;  // with the name and the service's
constexpr std::size_t kLongestLabelKey = 1024;
constexpr std::string_view kServiceLabel = "service_name";
constexpr std::string_view kMethod = "/push.v1.PusherService/Push";

// Field numbers of push.proto, each named for its message and field.
enum : protozero::pbf_tag_type { kRequestSeries = 1, kSeriesLabel = 1, kSeriesSample = 2, kSampleProfile = 1 };
enum : protozero::pbf_tag_type { kPairName = 1, kPairValue = 2 };

bool pyroscope_retries(int status) { return status == 408 || status == 429 || status >= 500; }

Endpoint pyroscope_endpoint(const std::string& address, std::vector<Header> headers) {
  Url url = parse_push_url(address);
  for (const std::string_view endpoint : {std::string_view("/ingest"), kMethod})
    if (url.path.ends_with(endpoint)) url.path.resize(url.path.size() - endpoint.size());
  url.path += kMethod;
  return {std::move(url),
          std::move(headers),
          {"application/proto", false, pyroscope_retries, [](const std::string& body) { return body; }}};
}

bool fits_label_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.';
}

}  // namespace

void check_push_url(const std::string& url) { parse_push_url(url); }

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

Pusher::Pusher(const std::string& url, std::vector<Header> headers, const std::vector<recording::Label>& labels,
               const std::string& default_service_name)
    : server_(pyroscope_endpoint(url, std::move(headers))), labels_(labels) {
  check_push_labels(labels);
  const auto is_service = [](const recording::Label& label) {
    return label.key == kServiceLabel || label.key == "service.name";
  };
  auto service = std::ranges::find_if(labels_, is_service);
  if (service == labels_.end())
    service = labels_.insert(service, {"", default_service_name.empty() ? "skewless" : default_service_name});
  service->key = kServiceLabel;
}

std::size_t Pusher::spare_labels() const { return kMostLabels - 1 - labels_.size(); }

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
  server_.post(encode(name, gzipped_pprof));
}

}  // namespace skewless::share
