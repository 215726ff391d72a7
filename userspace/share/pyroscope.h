// Sending a profile to Grafana Pyroscope's POST /ingest.
#pragma once

#include <string>
#include <vector>

#include "recording/records.h"

namespace skewless::share {

struct PushRequest {
  std::string url;  // of the server, with USER:PASSWORD@ if it wants them; "/ingest" is added unless it is there
  std::vector<recording::Label> labels;
  std::string default_service_name;  // unless a label is called service_name
  Nanos start_unix = 0;
  Nanos end_unix = 0;
  std::uint32_t frequency = 0;
  std::string pprof;
};

// These throw a usage Error for what push() could not send as it is.
void check_push_url(const std::string& url);
void check_push_labels(const std::vector<recording::Label>& labels);

// Blocks, for 3 attempts of at most 10 s each. Throws Error. Call it without privilege.
void push(const PushRequest& request);

}  // namespace skewless::share
