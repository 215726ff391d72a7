// A cgroup of the test's own, with a child called "inner".
#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include "support/shell.h"

namespace skewless::test {

class TestCgroup {
 public:
  TestCgroup() {
    path_ =
        must("findmnt -n -t cgroup2 -o TARGET | head -1 | tr -d '\\n'") + fmt::format("/skewless-test-{}", getpid());
    must(fmt::format("mkdir -p {}/inner", path_));
  }
  TestCgroup(const TestCgroup&) = delete;
  ~TestCgroup() {
    rmdir((path_ + "/inner").c_str());
    rmdir(path_.c_str());
  }
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace skewless::test
