// The pages in docs/reference against the program.
#include <doctest/doctest.h>

#include <filesystem>
#include <map>
#include <set>
#include <sstream>
#include <vector>

#include "support/json.h"
#include "support/shell.h"

namespace skewless::test::reference_test {
namespace {

TEST_CASE("the reference of options is what the program writes") {
  const Outcome difference = run("diff docs/reference/options.md <(skewless manual markdown)", source_path("."));
  INFO(difference.out, difference.err);
  CHECK_MESSAGE(difference.status == 0, "rewrite it with: build/skewless manual markdown >docs/reference/options.md");
}

// The names of the members within a value, at any depth.
void add_fields(const std::string& name, const rapidjson::Value& value, std::set<std::string>& fields) {
  // The members of these are named by the data.
  static const std::set<std::string> kMaps = {"failed", "incomplete", "incomplete_periods",
                                              "labels", "lost",       "unnamed_by_reason"};
  if (value.IsArray()) {
    for (const auto& element : value.GetArray()) add_fields(name, element, fields);
  } else if (value.IsObject() && !kMaps.contains(name)) {
    for (const auto& member : value.GetObject()) {
      fields.insert(member.name.GetString());
      add_fields(member.name.GetString(), member.value, fields);
    }
  }
}

bool names_field(const std::string& text, const std::string& field) {
  return text.find("`" + field + "`") != text.npos || text.find("`" + field + "[]`") != text.npos;
}

// The second cells of the report's rows that have this member in their first.
std::string description_of(const std::string& page, const std::string& member) {
  const size_t start = page.find("\n## report\n");
  std::istringstream section(page.substr(start, page.find("\n## ", start + 1) - start));
  std::string description;
  for (std::string row; std::getline(section, row);) {
    const size_t bar = row.find(" | ");
    if (bar != row.npos && names_field(row.substr(0, bar), member)) description += row.substr(bar);
  }
  return description;
}

TEST_CASE("the JSON reference has every field of the fixtures' reports") {
  const std::string fixtures = source_path("tests/fixtures/v1");
  std::vector<std::string> readings = {"waits.skl --critical-path", "heap.skl --by stack",
                                       "tick.skl --tree --callers burn --callees main"};
  for (const auto& file : std::filesystem::directory_iterator(fixtures))
    if (file.path().extension() == ".skl") readings.push_back(file.path().filename());

  std::map<std::string, std::set<std::string>> members;
  for (const std::string& reading : readings) {
    const Json report = parse_json(must("skewless report --json " + reading, fixtures));
    for (const auto& member : report.GetObject())
      add_fields(member.name.GetString(), member.value, members[member.name.GetString()]);
  }
  REQUIRE(members["wait_sites"].contains("wakers"));

  const std::string page = slurp(source_path("docs/reference/json.md"));
  std::string missing;
  for (const auto& [member, fields] : members) {
    const std::string description = description_of(page, member);
    if (description.empty()) missing += " " + member;
    for (const std::string& field : fields)
      if (!names_field(description, field)) missing += fmt::format(" {}.{}", member, field);
  }
  CHECK_MESSAGE(missing.empty(), "add to docs/reference/json.md:", missing);
}

}  // namespace
}  // namespace skewless::test::reference_test
