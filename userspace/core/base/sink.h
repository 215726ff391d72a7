// Where a format's bytes go.
#pragma once

#include <functional>
#include <string_view>

namespace skewless {

using Sink = std::function<void(std::string_view bytes)>;

// Runs `produce`, and hands what it writes to `sink` as one gzip stream.
void gzip(const Sink& sink, const std::function<void(const Sink&)>& produce);

}  // namespace skewless
