// What the readers of script frames remember from sample to sample, against a walk that remembers nothing.
#include <doctest/doctest.h>

#include <cinttypes>
#include <csignal>
#include <cstdio>

#include "support/recorder.h"

namespace skewless::test::plain_walk_test {
namespace {

std::string script(const std::string& name) { return source_path("tests/workloads/scripts/" + name); }

// The program prints a line when it has started. The kernel compares the two walks in every sample.
void check_walks_agree(const std::string& command) {
  INFO(command);
  const TempDir folder;
  const Background program("exec " + command);
  wait_until([&] { return !program.out().empty(); });
  BackgroundRecord recorder(folder, fmt::format("-F 1999 -p {}", program.pid()), "env SKEWLESS_CHECK_WALKS=1");
  let_run(program.pid(), 0.6);
  recorder.signal(SIGINT);
  const std::string said = recorder.wait().err;
  INFO(said);
  const std::size_t line = said.find("checked ");
  REQUIRE(line != std::string::npos);
  std::uint64_t frames = 0, differences = 0, reads = 0, plain_reads = 0;
  REQUIRE(std::sscanf(&said[line],
                      "checked %" SCNu64 " script frames: %" SCNu64 " differ, with %" SCNu64
                      " reads to the plain walk's %" SCNu64,
                      &frames, &differences, &reads, &plain_reads) == 4);
  CHECK(frames > 500);
  CHECK(differences == 0);
  CHECK(reads < plain_reads);
}

// Java compiles the source first.
void check_java(const std::string& java) {
  check_walks_agree(fmt::format("{} -Xbatch -XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,Chang*::*' {}",
                                java, script("ChangingCallers.java")));
  check_walks_agree(fmt::format("{} -Xbatch -Xmx32m -XX:+UseSerialGC {}", java, script("Unloading.java")));
}

void check_node(const std::string& node) {
  check_walks_agree(fmt::format("{} --expose-gc --allow-natives-syntax {}", node, script("changing_callers.js")));
  check_walks_agree(fmt::format("{} --expose-gc --compact-on-every-full-gc {}", node, script("moving.js")));
  check_walks_agree(
      fmt::format("{} --expose-gc --single-threaded-gc --no-compilation-cache {}", node, script("replaced.js")));
}

TEST_CASE("plain walk: interpreters have their frames while code is freed and its addresses are used again") {
  need("python3 ruby php-cli");
  check_walks_agree("/usr/bin/ruby " + script("changing_callers.rb"));
  check_walks_agree("/usr/bin/php " + script("changing_callers.php"));
  check_walks_agree("/usr/bin/python3 " + script("changing_callers.py"));
}

TEST_CASE("plain walk: Java has its frames while callers are deoptimized and classes are unloaded") {
  need("default-jdk-headless");
  check_java("/usr/lib/jvm/default-java/bin/java");
}

TEST_CASE("plain walk: Node has its frames while callers are deoptimized, moved and freed") {
  check_node(need("--conda nodejs=24") + "/bin/node");
}

TEST_CASE("plain walk: other versions have their frames" * doctest::test_suite("full")) {
  for (const char* version : {"3.9", "3.12", "3.14"})
    check_walks_agree(need(fmt::format("--conda python={}", version)) + "/bin/python " + script("changing_callers.py"));
  for (const int version : {11, 25}) check_java(need(fmt::format("--conda openjdk={}", version)) + "/lib/jvm/bin/java");
  check_node(need("--conda nodejs=22") + "/bin/node");
}

}  // namespace
}  // namespace skewless::test::plain_walk_test
