#pragma once

#include <cstdint>
#include <optional>

namespace skewless {

// The length of the JSON document in a file, gzipped or not. Nothing if it is cut short, damaged or no JSON.
std::optional<std::uint64_t> checked_json_bytes(int fd);

}  // namespace skewless
