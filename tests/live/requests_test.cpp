// --requests and suspended tasks, on real servers under a client that times each request itself.
#include <doctest/doctest.h>

#include <algorithm>
#include <sstream>

#include "support/json_rows.h"
#include "support/recorder.h"

namespace skewless::test::requests_test {
namespace {

constexpr int kRequests = 200;

std::string server_file(const std::string& name) { return "'" + source_path("tests/workloads/servers/" + name) + "'"; }

struct Server : Background {
  Server(const TempDir& directory, const std::string& command) : Background("exec " + command, directory.path()) {
    wait_until([&] { return holds(out(), "\n"); });
  }
  int port() const { return std::stoi(out()); }
};

struct Loaded {
  std::vector<double> latencies;  // the client's, in microseconds and in order
  Json report;

  const rapidjson::Value& first_cause() const { return report["slowest"]["causes"][0]; }
};

Loaded load(const TempDir& directory, const Server& server, const std::string& path, const std::string& prefix = "",
            const std::string& option = "--requests") {
  std::filesystem::remove(directory / "pid");
  BackgroundRecord recorder(directory, fmt::format("{} -p {}", option, server.pid()), prefix);
  std::istringstream out(must(fmt::format("sleep 0.1; http_load {} 2 {} 1000 {}", server.port(), kRequests, path)));
  recorder.signal(SIGINT);
  REQUIRE(recorder.wait().status == 0);
  const char* slowest = option == "--requests" ? "--slowest 1%" : "";
  Loaded loaded{{std::istream_iterator<double>(out), {}},
                parse_json(must(fmt::format("skewless report --json profile.skl {}", slowest), directory.path()))};
  std::ranges::sort(loaded.latencies);
  return loaded;
}

// Each request lies within the client's own time for it, and the planted 40 ms within the two slowest.
void check_against_client(const Loaded& loaded) {
  const rapidjson::Value& requests = row_with(loaded.report["markers"], "name", "request");
  CHECK(requests["count"].GetInt() == kRequests);
  CHECK(requests["p50_us"].GetDouble() <= 1.002 * loaded.latencies[kRequests / 2]);
  CHECK(requests["max_us"].GetDouble() <= loaded.latencies.back());
  CHECK(requests["slowest"][1]["seconds"].GetDouble() >= 0.038);
}

TEST_CASE("a threaded server's slow requests are traced to a lock, and its idle connections are idle" *
          doctest::test_suite("alone")) {
  const TempDir directory;
  const Server server(directory, "/usr/bin/python3 " + server_file("threaded.py"));
  const Loaded loaded = load(directory, server, "/lock");
  check_against_client(loaded);
  CHECK(text(loaded.first_cause()["function"]) == "read_cache");
  CHECK(text(loaded.first_cause()["wakers"][0]["function"]) == "refresh_cache");

  const Loaded older = load(directory, server, "/lock", "env SKEWLESS_ASSUME_KERNEL=6.1.100");
  CHECK(row_with(older.report["markers"], "name", "request")["count"].GetInt() == kRequests);
  CHECK(text(older.first_cause()["function"]) == "read_cache");

  // Only its backend's connection is one that it did not accept.
  const Server front(directory,
                     fmt::format("env BACKEND={} /usr/bin/python3 {}", server.port(), server_file("threaded.py")));
  const Loaded waits = load(directory, front, "/backend", "", "--off-cpu");
  std::map<bool, std::string> on_sockets;
  for (const rapidjson::Value& row : waits.report["wait_sites"].GetArray())
    if (text(row["kind"]) == "network" && row["seconds"].GetDouble() > 0.05)
      on_sockets[row["idle"].GetBool()] += text(row["function"]);
  CHECK(on_sockets[false] == "ask_backend");
  CHECK(holds(on_sockets[true], "readinto"));
}

TEST_CASE("requests that get no reply are counted") {
  const TempDir directory;
  spit(directory / "silent.py", R"(
import socket, time
server = socket.create_server(("127.0.0.1", 0))
for reply in (b"", b"ok", b"", b""):
    with socket.create_connection(server.getsockname()) as client, server.accept()[0] as accepted:
        client.send(b"a question")
        accepted.recv(99)
        accepted.send(reply)
time.sleep(0.2)
)");
  must("skewless record --requests -- /usr/bin/python3 silent.py", directory.path());
  const Json report = parse_json(must("skewless report --json profile.skl", directory.path()));
  CHECK(report["lost"]["unanswered"].GetInt() == 3);
  CHECK(row_with(report["markers"], "name", "request")["count"].GetInt() == 1);
}

TEST_CASE("an event loop's slow requests are traced to computing, a backend or a timer" *
          doctest::test_suite("alone")) {
  need("nodejs");
  const TempDir directory;
  const Server backend(directory, "/usr/bin/python3 " + server_file("threaded.py"));
  const Server server(directory, fmt::format("env BACKEND={} node {}", backend.port(), server_file("event_loop.js")));
  must(fmt::format("http_load {} 1 100 0 /backend", server.port()));
  const Loaded computing = load(directory, server, "/compute");
  check_against_client(computing);
  CHECK(text(computing.first_cause()["function"]) == "renderReport");
  CHECK(text(load(directory, server, "/backend").first_cause()["text"]) ==
        fmt::format("for a reply from port {}", backend.port()));

  for (const char* kernel : {"", "env SKEWLESS_ASSUME_KERNEL=6.1.100"}) {
    const Loaded timed = load(directory, server, "/lock", kernel);
    CHECK(holds(text(timed.first_cause()["text"]), "until a timer resumed it"));
    REQUIRE(timed.first_cause()["answered_by"].Size() == 1);
    CHECK(timed.first_cause()["answered_by"][0]["line"].GetInt() ==
          std::stoi(must("grep -n response.end " + server_file("event_loop.js"))));
  }
}

TEST_CASE("a stripped Go server's requests follow their goroutines, whose stacks are Go's own" *
          doctest::test_suite("alone")) {
  need("golang-go");
  const TempDir directory;
  must("GOCACHE=$PWD/cache go build -ldflags='-s -w' -o server " + server_file("server.go"), directory.path());
  const Server server(directory, "env PARKED=1000 ./server");
  const Loaded locked = load(directory, server, "/lock");
  check_against_client(locked);
  CHECK(text(locked.first_cause()["function"]) == "main.readCache");
  CHECK(text(locked.first_cause()["kind"]) == "lock");

  const Json report = open_recording(directory / "profile.skl").report;
  const rapidjson::Value& parked = site(report, "main.awaitEvent", "channel");
  CHECK(parked["count"].GetInt() == 1000);
  CHECK(parked["seconds"].GetDouble() / report["capture"]["seconds"].GetDouble() == doctest::Approx(1000).epsilon(0.1));
  const std::string own = must(
      "grep -A2 '^1000 @' goroutines.txt | awk 'NR > 1 { sub(/[+].*/, \"\", $3); sub(/.*:/, \"\", $4); print $3, $4 }'",
      directory.path());
  CHECK(own.starts_with(fmt::format("main.awaitEvent {}\n{} ", parked["line"].GetInt(), text(parked["callers"][0]))));

  CHECK(text(load(directory, server, "/compute").first_cause()["function"]) == "main.renderReport");
  const std::string labelled = must(
      "skewless export profile.skl -o p.pb.gz && GOCACHE=$PWD/cache go tool pprof -symbolize=none "
      "-sample_index=samples -tagfocus=tenant=acme -top -cum p.pb.gz",
      directory.path());
  CHECK(holds(labelled, "main.renderReport"));
  CHECK(!holds(labelled, "finishRequest"));
}

void check_suspended_tasks(const std::string& python) {
  const TempDir directory;
  const Server server(directory, fmt::format("{} {} 50", python, server_file("tasks.py")));
  const Json report = record(directory, fmt::format("--off-cpu -d 0.3 -p {}", server.pid())).report;
  const rapidjson::Value& fetch = site(report, "fetch", "lock");
  CHECK(fetch["count"].GetInt() == 2);
  CHECK(site(report, "await_event", "channel")["count"].GetInt() == 50);
  CHECK_THROWS(site(report, "fetch_both", "await"));

  // The frames of the user's file above the first of that function, from the innermost.
  const std::string tree = must(fmt::format(R"({} -m asyncio pstree {} | awk '/tasks.py:/ && !/asyncio\// {{
      depth = index($0, "──"); chain[depth] = $(NF - 1) " " $NF; sub(/ .*:/, ":", chain[depth])
      if ($(NF - 1) == "fetch") {{ for (i = depth; i > 0; --i) if (i in chain) print chain[i]; exit }}
      for (i in chain) if (i + 0 > depth) delete chain[i] }}')",
                                            python, server.pid()));
  CHECK(tree.starts_with(fmt::format("fetch:{}\n{}:", fetch["line"].GetInt(), text(fetch["callers"][0]))));
  CHECK(holds(tree, "\n" + text(fetch["callers"][1]) + ":"));
  CHECK(text(fetch["callers"][0]) == "fetch_both");
  CHECK(text(fetch["callers"][1]) == "main");
}

void check_running_tasks(const std::string& python, const std::string& loop = "") {
  const TempDir directory;
  const Recorded recorded =
      record(directory, fmt::format("-- {} {} 0.5 {}", python, server_file("running_tasks.py"), loop));
  const Stacks computing =
      Stacks(must("skewless export profile.skl --frames script -o p.folded && cat p.folded", directory.path()))
          .through("compute");
  INFO(computing.text());
  const Stacks chains(must("sed 's/.*/own;&;compute 1/' <<'END'\n" + recorded.outcome.out + "END"));
  REQUIRE(chains.all().size() == 3);
  double sum = 0;
  for (const FoldedStack& chain : chains.all()) {
    const double share = computing.share([&](const FoldedStack& stack) {
      return stack.is_complete() && stack.has_exactly(chain.frames) && stack.has_in_order({"Runner.run", "main"});
    });
    CHECK_MESSAGE(share > 0.15, chains.text());
    sum += share;
  }
  CHECK(sum > 0.99);
}

std::string python_of(const std::string& spec) { return need("--conda '" + spec + "'") + "/bin/python3"; }

TEST_CASE("suspended asyncio tasks have the chains that Python's own pstree gives them") {
  check_suspended_tasks(python_of("python=3.14"));
}

TEST_CASE("a running asyncio task's stack goes on through those that await it, as in Python's own call graph") {
  check_running_tasks(python_of("python=3.14"));
}

TEST_CASE("asyncio tasks: other builds of Python, and uvloop" * doctest::test_suite("full")) {
  for (const char* spec : {"python=3.15", "python-freethreading=3.14"}) {
    CAPTURE(spec);
    check_suspended_tasks(python_of(spec));
    check_running_tasks(python_of(spec));
  }
  check_running_tasks(python_of("uvloop=*=py314h*"), "uvloop");
}

}  // namespace
}  // namespace skewless::test::requests_test
