// Checking the flame graph page in Chromium, and speedscope's file against its schema.
#pragma once

#include <doctest/doctest.h>

#include "support/shell.h"

namespace skewless::test {

// With no network, and one browser for all the scripts.
inline void check_in_chromium(const TempDir& directory, const std::string& scripts) {
  need("chromium");
  const Outcome outcome = run(
      fmt::format("HOME=$PWD TMPDIR=$PWD NODE_PATH={0}/.. {3} --net --pid --fork --kill-child --mount-proc "
                  "{0}/node --test --test-isolation=none --test-reporter=spec {1}/{2}",
                  need("--npm playwright-core@1.64.1"), source_path("tests/offline/page"), scripts, unshare_command()),
      directory.path());
  INFO(outcome.out, outcome.err);
  CHECK(outcome.status == 0);
  CHECK(outcome.out.find(" pass 0\n") == std::string::npos);
}

inline void check_speedscope_schema(const TempDir& directory, const std::string& file) {
  need("python3-jsonschema");
  must(fmt::format("/usr/bin/python3 -m jsonschema -i {} {}/../speedscope/dist/release/file-format-schema.json", file,
                   need("--npm speedscope@1.25.0")),
       directory.path());
}

}  // namespace skewless::test
