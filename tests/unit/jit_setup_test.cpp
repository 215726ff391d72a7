#include "capture/runtimes/jit_flags/jit_setup.h"

#include <doctest/doctest.h>

#include <filesystem>

#include "abi/registers.h"
#include "support/shell.h"

namespace skewless::test::jit_setup_test {
namespace {

TEST_CASE("--jit adds to the user's settings, and opens no sandbox") {
  Environment environment{{"NODE_OPTIONS", "--max-old-space-size=64 --perf_prof"}, {"IONPERF", "src"}};
  const runtimes::JitSetup setup(environment, std::nullopt, false);
  CHECK(environment["NODE_OPTIONS"] == "--interpreted-frames-native-stack --max-old-space-size=64 --perf_prof");
  CHECK(environment["IONPERF"] == "src");
  CHECK(environment.count("PYTHONPERFSUPPORT") == 0);
  CHECK(environment.count("MOZ_DISABLE_CONTENT_SANDBOX") == 0);
  CHECK(setup.added().find("DOTNET_PerfMapEnabled=3") != std::string::npos);
  CHECK(setup.added().find("IONPERF") == std::string::npos);
  CHECK(runtimes::describe_runtimes({"libxul.so"}, true).find("MOZ_DISABLE_CONTENT_SANDBOX=1") != std::string::npos);
  CHECK(runtimes::describe_runtimes({"libjvm.so"}, true).find("MOZ_") == std::string::npos);
}

TEST_CASE("--jit leaves out what the readers of frames make needless") {
  Environment environment{{"ERL_FLAGS", "+JPperf map"}};
  const runtimes::JitSetup setup(environment, std::nullopt, true);
  CHECK((environment["NODE_OPTIONS"] == "--perf-basic-prof") == !SKL_ARM64);
  CHECK((environment["JAVA_TOOL_OPTIONS"].find("PreserveFramePointer") == std::string::npos) == !SKL_ARM64);
  CHECK(environment.count("ERL_AFLAGS") == 0);
}

TEST_CASE("--jit has .NET report stubs singly only where a jitdump is all that it writes") {
  for (const std::string wanted : {"", "1", "2"}) {
    Environment environment{{"DOTNET_PerfMapEnabled", wanted}};
    const runtimes::JitSetup setup(environment, std::nullopt, false);
    CHECK(environment["DOTNET_PerfMapStubGranularity"] == (wanted == "2" ? "2" : ""));
  }
}

TEST_CASE("--jit removes the files that it caused, and no others") {
  // Above the largest pid that Linux gives, so that these are no real process's files.
  const Pid first = (1 << 23) + 8 * getpid();
  const auto map = [&](int index) { return fmt::format("/tmp/perf-{}.map", first + index); };
  spit(map(0), "1 1 Builtin:Abort\n");
  usleep(30000);
  Environment environment{{"PYTHONPERFSUPPORT", "1"}};
  {
    runtimes::JitSetup setup(environment, std::nullopt, false);
    for (int index = 0; index < 4; ++index) setup.process_seen(first + index);
    spit(map(1), "1 1 Builtin:Abort\n");
    spit(map(2), "1 1 py::f:a.py\n");
    spit(map(3), "1 1 a program's own\n");
    spit(map(4), "1 1 Builtin:Abort\n");
    spit(environment["PERF_SPEW_DIR"] + "/jit-1.dump", "");
    CHECK(std::filesystem::exists(environment["PERF_SPEW_DIR"] + "/jit-1.dump"));
  }
  CHECK(!std::filesystem::exists(environment["PERF_SPEW_DIR"]));
  for (int index = 0; index < 5; ++index) CHECK_MESSAGE(std::filesystem::remove(map(index)) == (index != 1), index);
}

}  // namespace
}  // namespace skewless::test::jit_setup_test
