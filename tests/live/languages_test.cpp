#include <doctest/doctest.h>

#include <algorithm>

#include "support/library_workloads.h"
#include "support/symbols.h"

namespace skewless::test::naming::languages_test {
namespace {

// The hot loop's samples are those with any function of the chain. They must be most of all samples, so that stacks
// which lost the complete chain cannot hide.
void check_chain(const Stacks& stacks, const std::vector<std::string>& chain) {
  const Stacks hot = stacks.where([&](const FoldedStack& stack) {
    return std::ranges::any_of(chain, [&](const std::string& function) { return stack.has(function); });
  });
  CHECK_MESSAGE(hot.count() > stacks.count() / 2, stacks.text());
  const double share =
      hot.share([&](const FoldedStack& stack) { return stack.is_complete() && stack.has_in_order(chain); });
  MESSAGE(chain.back() << ": " << share << " of " << hot.count() << " samples, of " << stacks.count());
  CHECK_MESSAGE(share >= 0.95, hot.text());
}

// The command prints its pid first.
void check_nothing_is_left(const TempDir& folder, const Recorded& recorded) {
  CHECK(run("ls /tmp/perf-" + first_line(recorded.outcome.out) + ".map").status != 0);
  CHECK(run("ls isolate-*.log", folder.path()).status != 0);
}

TEST_CASE("Node shows its own functions under --jit") {
  need("nodejs");
  const TempDir folder;
  must("cp " + source("chain.js") + " .", folder.path());
  const Recorded recorded = record(folder, "--jit -- sh -c 'echo $$; exec node chain.js'");
  check_chain(recorded.stacks, {"outer", "middle", "inner"});
  check_nothing_is_left(folder, recorded);
}

TEST_CASE("Node's jitdump is found through its mapping" * doctest::test_suite("full")) {
  need("nodejs");
  const TempDir folder;
  must("cp " + source("chain.js") + " .", folder.path());
  check_chain(
      record(folder, "-- node --perf-prof --interpreted-frames-native-stack --no-turbo-inlining chain.js").stacks,
      {"outer", "middle", "inner"});
}

TEST_CASE("Java shows its own methods under --jit") {
  need("default-jdk-headless");
  const TempDir folder;
  must("javac -d . " + source("Chain.java"), folder.path());
  const Recorded recorded = record(folder, "--jit -- sh -c 'echo $$; exec java -XX:-Inline Chain'");
  check_chain(recorded.stacks, {"Chain.outer(int)", "Chain.middle(int)", "Chain.inner(int)"});
  check_nothing_is_left(folder, recorded);
}

TEST_CASE(".NET shows its own methods under --jit") {
  const TempDir folder;
  const std::string home = need("--conda dotnet-sdk=8") + "/lib/dotnet";
  const std::string dotnet = fmt::format("env DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 {}/dotnet", home);
  must(fmt::format("{0} {1}/sdk/*/Roslyn/bincore/csc.dll -optimize -out:Chain.dll {2} "
                   "-r:$(echo {1}/shared/Microsoft.NETCore.App/*/System.Private.CoreLib.dll)",
                   dotnet, home, source("Chain.cs")),
       folder.path());
  spit(folder / "Chain.runtimeconfig.json",
       R"({"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"}}})");
  const Recorded recorded = record(folder, fmt::format("--jit -- sh -c 'echo $$; exec {} Chain.dll'", dotnet));
  check_chain(recorded.stacks, {"Chain::Outer(int32)", "Chain::Middle(int32)", "Chain::Inner(int32)"});
  check_nothing_is_left(folder, recorded);
  CHECK_FALSE(holds(recorded.outcome.err, ".NET names its functions only"));
  CHECK(holds(record(folder, fmt::format("-- {} Chain.dll", dotnet)).outcome.err, ".NET names its functions only"));
}

TEST_CASE("a runtime that cannot be read is named, with no advice that cannot help") {
  for (const auto& [name, command] : std::initializer_list<std::pair<std::string, std::string>>{
           {"Perl", "perl -e '$n += $_ for 1 .. 5e6'"},
           {"Bash", "bash -c 'for ((i = 0; i < 100000; i++)); do :; done'"},
           {"Lua", fmt::format("{} {} 0.2 recompile arithmetic", lua_workload(), lua_script())}}) {
    const TempDir folder;
    const std::string summary = record(folder, "-- " + command).outcome.err;
    for (const std::string& screen : {summary, must("skewless report", folder.path())}) {
      INFO(screen);
      CHECK(holds(screen, name + " scripts cannot be read"));
      CHECK_FALSE(holds(screen, "--jit"));
    }
    CHECK_MESSAGE(!holds(summary, "debug symbols"), summary);
  }
}

void check_stripped_go(const std::string& flags) {
  need("golang-go");
  const TempDir folder;
  must(fmt::format("cp {} . && GOCACHE=$PWD/cache go build {} -o program chain.go", source("chain.go"), flags),
       folder.path());
  check_chain(record(folder, "-- ./program").stacks, {"main.outer", "main.middle", "main.inner"});
}

TEST_CASE("stripped Go shows its own functions, inlined ones too") { check_stripped_go("-ldflags='-s -w'"); }

TEST_CASE("position-independent Go from the system's linker shows its own functions" * doctest::test_suite("full")) {
  check_stripped_go("-buildmode=pie -ldflags='-s -w -linkmode=external'");
}

TEST_CASE("Rust shows its own functions in both manglings") {
  need("rustc");
  const TempDir folder;
  std::string middle = "chain::Walker::middle";
  std::string mangling = "-Z unstable-options -C symbol-mangling-version=legacy";
  SUBCASE("legacy") {}
  SUBCASE("v0") {
    middle = "<chain::Walker>::middle";
    mangling = "-C symbol-mangling-version=v0";
  }
  must(fmt::format("RUSTC_BOOTSTRAP=1 /usr/bin/rustc -O -g {} {} -o program", mangling, source("chain.rs")),
       folder.path());
  check_chain(record(folder, "-- ./program").stacks, {"chain::outer", middle, "chain::inner"});
}

}  // namespace
}  // namespace skewless::test::naming::languages_test
