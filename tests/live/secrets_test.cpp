#include <doctest/doctest.h>

#include "support/shell.h"

namespace skewless::test::secrets_test {
namespace {

TEST_CASE("what record and overhead write to be shared holds arguments only with --command-lines") {
  const TempDir directory;
  const auto holds_password = [&](const std::string& line) { return holds(must(line, directory.path()), "hunter2"); };
  CHECK(!holds_password("skewless record -- true hunter2 && zcat profile.json.gz"));
  CHECK(holds_password("skewless report"));
  CHECK(holds_password("skewless record --command-lines -o - --format gecko -- true hunter2"));
  CHECK(
      !holds_password("skewless overhead --runs 2 --warmup 0 -o o.md -o o.svg -- true hunter2 >&2 && cat o.md o.svg"));
}

}  // namespace
}  // namespace skewless::test::secrets_test
