// Native code that its file does not describe, or describes wrongly. The expected chains are read off the workloads.
#include <doctest/doctest.h>

#include <csignal>

#include "support/library_workloads.h"
#include "support/recorder.h"

namespace skewless::test::native_code_test {
namespace {

using Chain = std::vector<std::string>;

// Runs the test case once with each.
std::string engine() {
  std::string option;
  SUBCASE("bpf") { option = "--engine bpf "; }
  SUBCASE("perf") { option = "--engine perf "; }
  return option;
}

void check_complete(const Stacks& stacks) {
  INFO(stacks.where([](const FoldedStack& stack) { return !stack.is_complete(); }).text());
  CHECK(stacks.share_complete() >= 0.99);
}

// Every stack through the chain's last function has all of it, and there are enough of them.
void check_chain(const Stacks& all, const Chain& chain, std::uint64_t least = 50) {
  INFO(chain.back(), "\n", all.text());
  CHECK(all.through(chain.back()).count() >= least);
  CHECK(all.through(chain.back()).share_with(chain) == 1);
}

void check_copied(const Stacks& stacks) {
  check_complete(stacks);
  check_chain(stacks, {"main", "in_program", "in_library"}, 10);
  CHECK(stacks.through("[jit]").count() == 0);
}

TEST_CASE("code that is copied to other memory at the same address is unwound and named from its file") {
  const std::string options = engine();
  for (const std::string how : {"anonymous", "mremap", "memfd"}) {
    INFO(how);
    check_copied(record(fmt::format("{}-- copied_program {} 0.3", options, how)).stacks);

    const Background target("exec copied_program " + how + " 1000");
    wait_until([&] { return target.out() == "copied\n"; });
    const TempDir directory;
    BackgroundRecord recorder(directory, options + fmt::format("-p {}", target.pid()));
    let_run(target.pid(), 0.2);
    recorder.signal(SIGINT);
    REQUIRE(recorder.wait().status == 0);
    check_copied(open_recording(directory / "profile.skl").stacks);
  }
}

TEST_CASE("other code in the place of a library's is not named from that library") {
  const Stacks stacks = record("-- copied_program replace 0.3").stacks;
  INFO(stacks.text());
  CHECK(stacks.through("in_library").count() == 0);
  CHECK(stacks.through("[jit]").count() > 200);
}

#ifdef __x86_64__
TEST_CASE("stacks are complete in the assembly of GMP, glibc and OpenSSL") {
  const std::string options = engine();
  // SHA-512 keeps its caller's stack pointer in the red zone, which the perf engine's copy lacks.
  const std::string digests = options == "--engine bpf " ? "sha1 sha512" : "sha1";
  for (const auto& [cases, callers] :
       {std::pair<std::string, Chain>{"0.3 gmp", {"multiply"}},
        {"0.3 printf", {"print_huge"}},
        {"0.1 aes-128-gcm aes-128-xts chacha20-poly1305 rsa " + digests, {"digest", "cipher", "exponentiate"}}}) {
    const Stacks stacks = record(options + fmt::format("-- {} {}", assembly_workload(), cases)).stacks;
    check_complete(stacks);
    for (const std::string& caller : callers) check_chain(stacks, {"main", caller});
  }
}

TEST_CASE("stacks are complete in megabytes of assembly that has no CFI, and aligns its stack") {
  const std::string program = build_library_workload("aligned_kernels.c", "gcc", "");
  const Stacks stacks = record(engine() + "-- " + program).stacks;
  check_complete(stacks);
  for (const char* kernel : {"kernel_rbx", "kernel_r15"}) check_chain(stacks, {"main", "drive", kernel});
}

TEST_CASE("stacks are complete through NumPy's dot, in OpenBLAS's kernels for each processor" *
          doctest::test_suite("full")) {
  const std::string python = need("--conda numpy") + "/bin/python";
  const TempDir folder;
  spit(folder / "dot.py", R"(import numpy
def multiply(kind):
    matrix = numpy.ones((700, 700), kind)
    for _ in range(5):
        numpy.dot(matrix, matrix)
for kind in "fdD":
    multiply(kind)
)");
  for (const char* core : {"Haswell", "Sandybridge", "Nehalem", "Prescott"}) {
    const Recorded recorded =
        record(folder, fmt::format("-- env OPENBLAS_NUM_THREADS=1 OPENBLAS_CORETYPE={} {} dot.py", core, python));
    INFO(recorded.outcome.err);
    check_complete(recorded.stacks);
    const Stacks in_dgemm =
        recorded.stacks.where([](const FoldedStack& stack) { return stack.frames.back().starts_with("dgemm_kernel"); });
    CHECK(in_dgemm.share([](const FoldedStack& stack) {
      return stack.has_in_order({"multiply", "cblas_dgemm"});
    }) == 1);
    CHECK(holds(recorded.outcome.err, "dot.py:5"));
  }
}

TEST_CASE("a Boost.Context fiber's stack ends cleanly at its base") {
  const std::string options = engine();
  // The switch's last instruction has its return address in the red zone, which the perf engine's copy lacks.
  const Stacks stacks =
      record(options + fmt::format("-- {} 0.2", fiber_workload())).stacks.where([&](const FoldedStack& stack) {
        return options == "--engine bpf " || stack.frames != Chain{"[incomplete: unreadable_stack]", "jump_fcontext"};
      });
  check_complete(stacks);
  for (const char* function : {"on_fiber", "switch_back"}) {
    INFO(stacks.text());
    CHECK(stacks.through(function).share([](const FoldedStack& stack) { return stack.frames[0] == "make_fcontext"; }) ==
          1);
  }
}

TEST_CASE("native stacks are complete through LuaJIT's interpreter and its traces") {
  const std::string options = engine();
  for (const std::string compiler : {"recompile", "off"}) {
    const Stacks stacks =
        record(options + fmt::format("-- {} {} 0.1 {} arithmetic spills strings exits coroutines ffi callback",
                                     lua_workload(), lua_script(), compiler))
            .stacks;
    INFO(compiler, "\n", stacks.text());
    check_complete(stacks);
    for (const char* function : {"called_by_ffi", "call_back"}) {
      CHECK(stacks.through(function).share([&](const FoldedStack& stack) {
        return stack.is_complete() && stack.has_in_order({"main", "run_script", "lua_pcall", function});
      }) == 1);
    }
    CHECK((stacks.through("[jit]").count() > 200) == (compiler != "off"));
  }
}
#endif

}  // namespace
}  // namespace skewless::test::native_code_test
