#include <doctest/doctest.h>

#include <csignal>

#include "support/viewing.h"

namespace skewless::test::share_test {
namespace {

TEST_CASE_FIXTURE(Viewing, "view serves a recording to the profiler's page alone, under an unguessable path") {
  start("view p.skl");
  CHECK(page.starts_with("https://profiler.firefox.com/from-url/http%3A%2F%2F127.0.0.1%3A"));
  CHECK(viewer->err().find("ssh -N -L") != std::string::npos);
  const Json got = fetch();
  CHECK(got["samples"].GetInt() == 50);
  CHECK(text(got["headers"]["Access-Control-Allow-Origin"]) == "https://profiler.firefox.com");
  CHECK(text(fetch("OPTIONS")["headers"]["Access-Control-Allow-Private-Network"]) == "true");
  const Json guess = fetch("GET /profile");
  CHECK(guess["status"].GetInt() == 404);
  CHECK(!guess["headers"].HasMember("Access-Control-Allow-Origin"));
  CHECK(must("cat /proc/net/tcp").find(fmt::format("0100007F:{:04X} 00000000:0000 0A", got["port"].GetInt())) !=
        std::string::npos);

  const Outcome second =
      run(fmt::format("skewless view p.skl --no-open --port {}", got["port"].GetInt()), directory.path());
  CHECK(second.status == 125);
  CHECK(second.err.find("already in use") != std::string::npos);
  viewer->signal(SIGINT);
  CHECK(viewer->wait().status == 0);
}

TEST_CASE_FIXTURE(Viewing, "view narrows a recording, serves an export as it is, and takes a self-hosted profiler") {
  start("view p.skl --focus late --profiler-url HTTP://Localhost:4242/ui/");
  CHECK(page.starts_with("http://localhost:4242/ui/from-url/"));
  CHECK(text(fetch()["headers"]["Access-Control-Allow-Origin"]) == "http://localhost:4242");
  CHECK(fetch()["samples"].GetInt() == 20);
  must("skewless export p.skl -o p.json.gz", directory.path());
  start("view p.json.gz");
  CHECK(fetch()["samples"].GetInt() == 50);
  CHECK(run("skewless view p.json.gz --no-open --focus late", directory.path()).status == 2);
  CHECK(run("skewless view p.skl --no-open --profiler-url file:///", directory.path()).status == 2);
}

TEST_CASE("no command loads OpenSSL before it needs HTTP") {
  const std::string libraries = must("ldd " + skewless_path());
  CHECK(libraries.find("libbpf") != std::string::npos);
  CHECK(libraries.find("libcrypto") == std::string::npos);
}

TEST_CASE_FIXTURE(Viewing, "view refuses an export that is cut short or damaged") {
  must(
      "skewless export p.skl -o p.json.gz -o p.json && head -c -3 p.json.gz >a.json.gz && head -c 500 p.json.gz "
      ">b.json.gz && head -c -3 p.json >c.json && gzip <c.json >d.json.gz",
      directory.path());
  for (const std::string name : {"a.json.gz", "b.json.gz", "c.json", "d.json.gz"}) {
    const Outcome outcome = run("timeout 10 skewless view --no-open " + name, directory.path());
    CHECK(outcome.status == 125);
    CHECK(outcome.err.find(name + " is cut short") != std::string::npos);
  }
}

}  // namespace
}  // namespace skewless::test::share_test
