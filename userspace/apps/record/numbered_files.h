// The names of a series of profiles.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace skewless::session {

// NAME.json.gz becomes NAME.3.json.gz. Number 0 leaves it as it is.
std::string numbered(std::string path, std::uint64_t number);

// The numbers for which numbered(path, number) + suffix exists.
std::vector<std::uint64_t> numbers_of(const std::string& path, const std::string& suffix = "");

}  // namespace skewless::session
