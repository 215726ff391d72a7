// The ProfilesDictionary of OpenTelemetry's protocol. Each entry is in it once, and only if something asked for it.
#pragma once

#include <array>
#include <functional>
#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "read/profile/profile.h"

namespace skewless::formats::otlp {

using Message = protozero::pbf_writer;
using Index = std::int32_t;

std::string encoded(const std::function<void(Message&)>& fill);
// An AnyValue.
std::string any_value(std::string_view text);
std::string any_value(std::int64_t number);

class Dictionary {
 public:
  Dictionary();

  Index text(std::string text) { return add(kStrings, std::move(text)); }
  Index attribute(const char* key, const std::string& value);
  // Until forget_profile(), every stack must be of one profile.
  Index stack(const profile::Profile& profile, profile::StackId stack);
  void forget_profile();

  std::size_t bytes() const { return bytes_; }
  std::string encode() const;

 private:
  // In the order of their fields.
  enum Table : std::uint8_t { kMappings, kLocations, kFunctions, kLinks, kStrings, kAttributes, kStacks, kTables };

  Index add(Table table, std::string entry);
  Index location(const profile::Profile& profile, const profile::Location& location);
  Index mapping(const profile::Profile& profile, profile::LibraryId id);

  std::array<std::unordered_map<std::string, Index>, kTables> tables_;  // by their encoding
  std::size_t bytes_ = 0;
  std::vector<Index> locations_, stacks_;  // by the profile's ids; 0 until they are added
  std::vector<std::string> names_;
};

}  // namespace skewless::formats::otlp
