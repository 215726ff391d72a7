#include <doctest/doctest.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "live/symbol_support.h"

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
