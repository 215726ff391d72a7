// Telling apart functions that have one name.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "read/profile/profile.h"

namespace skewless::profile {

// For hashes of 64 bits, which stand for what they are of: among a million, two are equal once in 40 million times.
constexpr std::uint64_t mixed(std::uint64_t hash, std::uint64_t more) {
  hash = (hash ^ hash >> 31) * 0x9e3779b97f4a7c15 + more;
  return (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9;
}

// Such a hash, which is equal for what is one function.
std::uint64_t identity_of(const Function& function, std::span<const std::string> files);

// What Ruby puts before a path that it encloses, as in "(eval at /app/a.rb:1)". It stays when the folders go.
std::string_view opening_of(std::string_view path);
// A source file's name without its folders.
std::string short_file_name(std::string_view path);

// Gives each function that has a namesake in its library, or among scripts, the shortest `place` that is its alone.
void place_namesakes(std::span<Function> functions, std::span<const std::string> files);

// For formats in which a function is only a name: Function::shown(), and the library too if another has that name.
std::vector<std::string> distinct_names(std::span<const Function> functions);

// Likewise, but the same whatever else was sampled, for a server that adds up many profiles: every script's function
// has its file, and one without a name also its line.
std::vector<std::string> lasting_names(const Profile& profile);

}  // namespace skewless::profile
