// Reading JSON in tests. A missing member or a wrong type fails the test instead of aborting the run.
#pragma once

#include <stdexcept>
#include <string>

#define RAPIDJSON_HAS_STDSTRING 1
#define RAPIDJSON_ASSERT(condition) ((condition) ? void() : skewless::test::reject_json(#condition))

namespace skewless::test {
[[noreturn]] inline void reject_json(const char* condition) {
  throw std::logic_error(std::string("unexpected JSON: ") + condition);
}
}  // namespace skewless::test

#include <rapidjson/document.h>

namespace skewless::test {

using Json = rapidjson::Document;

inline Json parse_json(const std::string& text) {
  Json json;
  if (json.Parse<rapidjson::kParseValidateEncodingFlag | rapidjson::kParseFullPrecisionFlag>(text).HasParseError())
    throw std::logic_error("not JSON: " + text.substr(0, 200));
  return json;
}

}  // namespace skewless::test
