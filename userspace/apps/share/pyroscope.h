// Sending profiles to Grafana Pyroscope's push.v1 API.
#pragma once

#include <string>
#include <vector>

#include "apps/share/endpoint.h"
#include "core/recording/records.h"

namespace skewless::share {

// What a server with default limits takes in one profile. It refuses more samples, and cuts the innermost frames off a
// deeper stack.
inline constexpr std::size_t kMostPushedSamples = 16000;
inline constexpr std::size_t kMostPushedFrames = 1000;
// Uncompressed. Its limit is 4 MiB, but its rate limiter never grants more than 2 MiB at once.
inline constexpr std::size_t kMostPushedBytes = 1536 * kKiB;
inline constexpr std::size_t kLongestLabelValue = 2048;
// Each set of labels is a series, and all of a tenant's hosts share 5,000.
inline constexpr std::size_t kMostPushedCgroups = 100;
// It refuses a profile that began over an hour ago.
inline constexpr Nanos kLongestPushedSpan = 1800 * kSecond;

// These throw a usage Error for what a Pusher could not send as it is.
void check_push_url(const std::string& url);
void check_push_labels(const std::vector<recording::Label>& labels);

// Use it without privilege.
class Pusher {
 public:
  // `url` is the server's, with USER:PASSWORD@ if it wants them. A label called service_name replaces the default.
  Pusher(const std::string& url, std::vector<Header> headers, const std::vector<recording::Label>& labels,
         const std::string& default_service_name);

  // `name` is the kind of profile, such as "process_cpu". Blocks, to keep within the server's rate and for 3 attempts.
  // Throws Error.
  void push(const std::string& name, std::string_view gzipped_pprof, std::size_t plain_bytes);
  // How many labels a sample may add to the profile's.
  std::size_t spare_labels() const;

 private:
  std::string encode(const std::string& name, std::string_view gzipped_pprof) const;

  Endpoint server_;
  std::vector<recording::Label> labels_;
  bool has_pushed_ = false;
};

}  // namespace skewless::share
