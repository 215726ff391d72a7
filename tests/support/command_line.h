// Recording with an options file, and checking a refusal.
#pragma once

#include <doctest/doctest.h>

#include "support/records.h"
#include "support/shell.h"

namespace skewless::test {

inline void check_refused(const Outcome& outcome, const std::string& message, int status = 2) {
  INFO(outcome.out, outcome.err);
  CHECK(outcome.status == status);
  CHECK(holds(outcome.out + outcome.err, message));
}

struct WithOptions {
  TempDir directory;

  Outcome record(const std::string& file, const std::string& arguments = "", const std::string& prefix = "") const {
    spit(directory / "o.conf", file);
    return run(prefix + " skewless record --options o.conf " + arguments + " -- true", directory.path());
  }
  recording::Capture capture(const std::string& name) const {
    return records_in<recording::Capture>(directory / name).at(0);
  }
};

}  // namespace skewless::test
