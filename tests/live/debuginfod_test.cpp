#include <doctest/doctest.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>

#include "core/base/fd.h"
#include "support/symbols.h"

namespace skewless::test::naming::debuginfod_test {
namespace {

TEST_CASE("debug files come from debuginfod") {
  need("debuginfod curl iproute2");
  const TempDir folder;
  build(folder);
  must(fmt::format("{} && mkdir served && mv program.debug served", kSplitOff), folder.path());
  CHECK(record(folder, "-- ./program").stacks.through("hot_loop").count() == 0);

  // This version listens on every interface, so it gets a network of its own.
  const Background server(
      "exec unshare --net sh -c 'ip link set lo up && exec debuginfod -d :memory: -p 8002 -F served'", folder.path());
  const std::string beside = fmt::format(
      "env -u http_proxy -u HTTP_PROXY DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache nsenter "
      "--net=/proc/{}/ns/net",
      server.pid());
  const std::string id = first_line(must("readelf -n program | sed -n 's/.*Build ID: //p'", folder.path()));
  wait_until([&] {
    return server.err().find("started http server") != std::string::npos ||
           server.out().find("started http server") != std::string::npos;
  });
  wait_until([&] {
    return run(fmt::format("{} curl -sf -o /dev/null http://127.0.0.1:8002/buildid/{}/debuginfo", beside, id)).status ==
           0;
  });

  must(beside + " skewless export profile.skl -o later.folded && rm -r cache", folder.path());
  CHECK(share_with_source(Stacks(slurp(folder / "later.folded"))) > 0.99);
  CHECK(share_with_source(record(folder, "-- ./program", beside).stacks) > 0.99);
}

TEST_CASE("a debuginfod server's error is shown and not remembered, and a failure leaves the cache in use") {
  need("python3");
  const TempDir folder;
  build(folder, "-Dneighbour=another_build");
  must("strip -g program -o first", folder.path());
  build(folder);
  must(fmt::format("{} && mkdir served && mv program.debug served", kSplitOff), folder.path());
  const std::string id = first_line(must("readelf -n program | sed -n 's/.*Build ID: //p'", folder.path()));
  spit(folder / "server.py", R"(import http.server, pathlib
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        status, wanted = pathlib.Path("answer").read_text().split()
        found = status == "200" and wanted in self.path
        self.send_response(404 if status == "200" and not found else int(status))
        self.end_headers()
        self.wfile.write(pathlib.Path("served/program.debug").read_bytes() if found else b"")
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever())");
  Background server("exec python3 server.py", folder.path());
  wait_until([&] { return server.out().ends_with('\n'); });
  const auto record_with = [&, port = std::stoi(server.out())](const char* status) {
    spit(folder / "answer", fmt::format("{} {}", status, id));
    return record(folder, "-- sh -c './first; ./program'",
                  fmt::format("env -u http_proxy -u HTTP_PROXY DEBUGINFOD_URLS=http://127.0.0.1:{} "
                              "DEBUGINFOD_CACHE_PATH=$PWD/cache",
                              port));
  };
  CHECK(record_with("503").outcome.err.find("returned error: 503") != std::string::npos);
  const Recorded served = record_with("200");
  CHECK(served.outcome.err.find("debuginfod") == std::string::npos);
  CHECK(served.stacks.through("hot_loop")
            .where([](const FoldedStack& stack) { return stack.thread == "program"; })
            .count() > 0);

  server.signal(SIGKILL);
  server.wait();
  must("find cache -name debuginfo -empty -delete", folder.path());
  const Recorded cached = record_with("200");
  CHECK(cached.outcome.err.find("Only cached files") != std::string::npos);
  CHECK(cached.stacks.through("hot_loop")
            .where([](const FoldedStack& stack) { return stack.thread == "program"; })
            .count() > 0);
}

TEST_CASE("a debuginfod server that never answers is given up once, and the other names stay") {
  const Fd listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  REQUIRE(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), size) == 0);
  REQUIRE(listen(listener.get(), 8) == 0);
  getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size);

  const TempDir folder;
  build(folder, "-Dneighbour=another_build");
  must("strip -g program -o second", folder.path());
  build(folder);
  must("strip -g program", folder.path());
  const Recorded recorded = record(folder, "-- sh -c './program; ./second'",
                                   fmt::format("env -u http_proxy -u HTTP_PROXY DEBUGINFOD_URLS=http://127.0.0.1:{} "
                                               "DEBUGINFOD_TIMEOUT=1 DEBUGINFOD_CACHE_PATH=$PWD/cache",
                                               ntohs(address.sin_port)));
  const std::string& said = recorded.outcome.err;
  INFO(said);
  CHECK(said.find("it timed out") != std::string::npos);
  CHECK(said.find("debuginfod failed") == said.rfind("debuginfod failed"));
  CHECK(recorded.stacks.share_with({"main", "outer_call", "hot_loop"}) > 0.8);
}

}  // namespace
}  // namespace skewless::test::naming::debuginfod_test
