#include <doctest/doctest.h>

#include <filesystem>

#include "support/viewing.h"

namespace skewless::test::share_test {
namespace {

TEST_CASE_FIXTURE(Viewing, "under sudo, record --open serves and starts the browser as the user") {
  spit(directory / "browser", "#!/bin/sh\necho \"$(id -u) $1\" > opening && mv opening opened\n");
  must("chmod 755 browser", directory.path());
  start("record --open -- true", "SUDO_UID=65534 SUDO_GID=65534 BROWSER=./browser");
  wait_until([&] { return std::filesystem::exists(directory / "opened"); });
  CHECK(slurp(directory / "opened") == "65534 " + page + "\n");
  CHECK(must(fmt::format("grep ^Uid /proc/{}/status", viewer->pid())) == "Uid:\t65534\t65534\t65534\t65534\n");
  CHECK(fetch()["status"].GetInt() == 200);
  // Anyone can read the address in the browser's command line.
  CHECK(fetch("GET", "setpriv --reuid=65534")["status"].GetInt() == 200);
  CHECK(fetch("GET", "setpriv --reuid=65533")["status"].GetInt() == 403);
}

TEST_CASE_FIXTURE(Viewing, "under sudo, view serves a recording that only root may read") {
  must("chmod 600 p.skl", directory.path());
  start("view p.skl", "SUDO_UID=65534 SUDO_GID=65534");
  CHECK(fetch()["samples"].GetInt() == 50);
}

}  // namespace
}  // namespace skewless::test::share_test
