// The critical path, as `report --json` gives it.
#pragma once

#include <doctest/doctest.h>

#include <map>

#include "support/json_rows.h"
#include "support/shell.h"

namespace skewless::test {

struct Path {
  std::map<std::string, double> seconds;  // by command
  double start = 0;
  double end = 0;
};

// Checks that each step begins where the one before ends.
inline Path read_path(const std::string& recording) {
  const Json report = parse_json(must("skewless report --json --critical-path " + recording));
  Path path;
  path.start = path.end = report["critical_path"][0]["start"].GetDouble();
  for (const rapidjson::Value& step : report["critical_path"].GetArray()) {
    REQUIRE(step["start"].GetDouble() == path.end);
    REQUIRE(step["end"].GetDouble() > path.end);
    path.seconds[text(step["command"])] += step["end"].GetDouble() - path.end;
    path.end = step["end"].GetDouble();
  }
  return path;
}

}  // namespace skewless::test
