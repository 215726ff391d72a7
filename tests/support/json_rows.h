#pragma once

#include <map>
#include <string>

#include "support/json.h"

namespace skewless::test {

// Compare this, never the value itself: under C++20, the == of RapidJSON 1.1 calls itself for ever.
inline std::string text(const rapidjson::Value& value) { return value.GetString(); }

using Counts = std::map<std::string, std::uint64_t>;

// From an array of objects, the sum of the number `value` for each string `key`. Zeros are left out.
inline Counts counts_by(const rapidjson::Value& rows, const char* key, const char* value) {
  Counts counts;
  for (const rapidjson::Value& row : rows.GetArray())
    if (row[value].GetUint64() > 0) counts[row[key].GetString()] += row[value].GetUint64();
  return counts;
}

// The first object of an array whose `key` is `wanted`.
inline const rapidjson::Value& row_with(const rapidjson::Value& rows, const char* key, const std::string& wanted) {
  for (const rapidjson::Value& row : rows.GetArray())
    if (row.HasMember(key) && text(row[key]) == wanted) return row;
  throw std::logic_error(std::string("no row whose ") + key + " is " + wanted);
}

// A row of a report's wait_sites.
inline const rapidjson::Value& site(const Json& report, const std::string& function, const std::string& kind) {
  for (const rapidjson::Value& row : report["wait_sites"].GetArray())
    if (text(row["function"]) == function && text(row["kind"]) == kind) return row;
  throw std::logic_error("no wait of the kind " + kind + " in " + function);
}

}  // namespace skewless::test
