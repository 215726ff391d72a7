// Which request an event loop made each of its outgoing requests for. Only their times tell.
#pragma once

#include <unordered_map>

#include "read/analysis/serving_thread.h"

namespace skewless::analysis {

using CallsByRequest = std::unordered_map<const profile::Interval*, std::vector<const profile::Interval*>>;

// `servers` is by thread. A call that was made in the background, or that nobody waited for, goes to no request.
CallsByRequest calls_by_request(const profile::Profile& profile, const std::vector<ServingThread>& servers);

}  // namespace skewless::analysis
