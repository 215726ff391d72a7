// `view` and `record --push`, against Python's HTTP client and server on loopback.
#include <doctest/doctest.h>

#include <csignal>
#include <filesystem>
#include <optional>

#include "base/error.h"
#include "share/pyroscope.h"
#include "support/json_rows.h"
#include "support/scripted.h"
#include "support/shell.h"

namespace skewless::test::share_test {
namespace {

struct Viewing {
  TempDir directory;
  std::optional<Background> viewer;
  std::string page;

  Viewing() {
    need("python3");
    ScriptedRecording script;
    script.samples(30, {.thread = 1, .stack = script.stack({"main", "early"})});
    script.samples(20, {.thread = 1, .stack = script.stack({"main", "late"})});
    script.save(directory / "p.skl");
  }
  void start(const std::string& arguments, const std::string& prefix = "") {
    viewer.emplace(fmt::format("exec env -u DISPLAY -u WAYLAND_DISPLAY -u BROWSER {} skewless {}", prefix, arguments),
                   directory.path());
    wait_until([&] { return viewer->out().ends_with('\n'); });
    page = viewer->out().substr(0, viewer->out().size() - 1);
  }
  // Asks for the file that the page would load, and nothing else.
  Json fetch(const std::string& how = "GET") const {
    return parse_json(must(fmt::format("python3 {} '{}' {}", source_path("tests/live/share_client.py"), page, how)));
  }
};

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

TEST_CASE_FIXTURE(Viewing, "under sudo, record --open serves and starts the browser as the user") {
  spit(directory / "browser", "#!/bin/sh\necho \"$(id -u) $1\" > opening && mv opening opened\n");
  must("chmod 755 browser", directory.path());
  start("record --open -- true", "SUDO_UID=65534 SUDO_GID=65534 BROWSER=./browser");
  wait_until([&] { return std::filesystem::exists(directory / "opened"); });
  CHECK(slurp(directory / "opened") == "65534 " + page + "\n");
  CHECK(must(fmt::format("grep ^Uid /proc/{}/status", viewer->pid())) == "Uid:\t65534\t65534\t65534\t65534\n");
  CHECK(fetch()["status"].GetInt() == 200);
}

TEST_CASE_FIXTURE(Viewing, "under sudo, view serves a recording that only root may read") {
  must("chmod 600 p.skl", directory.path());
  start("view p.skl", "SUDO_UID=65534 SUDO_GID=65534");
  CHECK(fetch()["samples"].GetInt() == 50);
}

TEST_CASE("no command loads OpenSSL before it needs HTTP") {
  const std::string libraries = must("ldd " + skewless_path());
  CHECK(libraries.find("libbpf") != std::string::npos);
  CHECK(libraries.find("libcrypto") == std::string::npos);
}

struct Pushing {
  TempDir directory;
  std::optional<Background> server;

  // It answers with these statuses in turn, then with 200. Gives "127.0.0.1:PORT".
  std::string start(const std::string& statuses = "") {
    need("python3");
    server.emplace(fmt::format("exec python3 {} {}", source_path("tests/live/share_server.py"), statuses),
                   directory.path());
    wait_until([&] { return server->out().ends_with('\n'); });
    return "127.0.0.1:" + std::to_string(std::stoi(server->out()));
  }
  Json requests() const { return parse_json(slurp(directory / "requests.json")); }
  static std::string failure_of(const std::string& url) {
    try {
      share::push({.url = url, .pprof = "bytes"});
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  }
};

TEST_CASE_FIXTURE(Pushing, "a push has the form of Pyroscope's ingest API, and is retried when the server is busy") {
  share::push({.url = "http://ann:p%40ss@" + start("503") + "/tenant/",
               .labels = {{"env", "a b&c=+"}, {"service_name", "shop"}},
               .default_service_name = "unused",
               .start_unix = 1700000000 * kSecond,
               .end_unix = 1700000010 * kSecond,
               .frequency = 97,
               .pprof = std::string("a\0b", 3)});
  const Json all = requests();
  REQUIRE(all.Size() == 2);
  CHECK(text(all[1]["path"]) == "/tenant/ingest");
  CHECK(text(all[1]["login"]) == "ann:p@ss");
  CHECK(text(all[1]["body"]) == "610062");
  for (const auto& [key, value] : std::map<std::string, std::string>{{"name", "shop{env=a b&c=+}"},
                                                                     {"from", "1700000000"},
                                                                     {"until", "1700000010"},
                                                                     {"format", "pprof"},
                                                                     {"sampleRate", "97"}})
    CHECK(text(all[1]["query"][key]) == value);
}

TEST_CASE_FIXTURE(Pushing, "a refused push is not retried, a failing one three times, and neither shows the password") {
  const std::string url = "http://ann:secret@" + start("422 500 500 500");
  const std::string refused = failure_of(url);
  CHECK(refused.find("HTTP 422, as scripted") != std::string::npos);
  CHECK(refused.find("secret") == std::string::npos);
  CHECK(requests().Size() == 1);
  CHECK(failure_of(url).find("HTTP 500") != std::string::npos);
  CHECK(requests().Size() == 4);
}

TEST_CASE_FIXTURE(Pushing, "a push to a server that trickles its answer is given up" * doctest::test_suite("full")) {
  CHECK(failure_of("http://" + start("trickle")).empty());
  CHECK(requests().Size() == 2);
}

TEST_CASE_FIXTURE(Pushing, "record --every pushes each interval as a gzipped profile") {
  must("skewless record --every 0.4 -o p.skl --label env=test --push http://" + start() + " -- sleep 1",
       directory.path());
  const Json all = requests();
  CHECK(all.Size() == std::stoul(must("ls p.*.skl | wc -l", directory.path())));
  CHECK(all.Size() >= 2);
  for (const auto& request : all.GetArray()) {
    CHECK(text(request["query"]["name"]).ends_with("{env=test}"));
    CHECK(text(request["body"]).starts_with("1f8b"));
  }
}

TEST_CASE("addresses and labels that cannot be pushed are refused beforehand") {
  for (const char* url : {"", "localhost:4040", "ftp://localhost", "http://", "http://localhost:0",
                          "http://localhost:99999", "http://localhost/a b", "http://localhost/?a"})
    CHECK_THROWS_AS(share::check_push_url(url), Error);
  CHECK_NOTHROW(share::check_push_url("https://[::1]:4040/ingest"));
  for (const recording::Label& label :
       std::vector<recording::Label>{{"a-b", "c"}, {"1a", "c"}, {"a", "b,c=d"}, {"service_name", "a b"}})
    CHECK_THROWS_AS(share::check_push_labels({label}), Error);
}

}  // namespace
}  // namespace skewless::test::share_test
