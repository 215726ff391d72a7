// What the JSON of results and of comparisons have in common.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/overhead/statistics.h"
#include "core/base/json_writer.h"
#include "core/base/text.h"

namespace skewless::overhead {

// One object, whose members `fill` writes.
inline std::string json_document(const std::function<void(JsonWriter&)>& fill) {
  std::string text;
  JsonWriter json([&](std::string_view bytes) { text += bytes; });
  json.object([&] { fill(json); });
  return text + "\n";
}

inline void write_interval(JsonWriter& json, const char* key, const std::optional<Interval>& interval,
                           const char* unit = "percent") {
  if (!interval) return json.field(key, nullptr);
  json.key(key).object([&] {
    json.field(unit, interval->value);
    json.field("low", interval->low);
    json.field("high", interval->high);
    json.field("degrees_of_freedom", interval->degrees_of_freedom);
    json.field("beyond_noise", !interval->includes_zero());
  });
}

}  // namespace skewless::overhead
