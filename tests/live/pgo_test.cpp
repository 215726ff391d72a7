// Our profiles in the real compilers, which say what they have done with them.
#include <doctest/doctest.h>

#include "support/shell.h"

namespace skewless::test::pgo_test {
namespace {

std::string source(const char* name) { return source_path("tests/workloads/pgo/") + name; }

TEST_CASE("Clang takes lines, discriminators, inlined calls and call targets from a .prof") {
  need("llvm");
  const TempDir directory;
  const auto shell = [&](const std::string& line) { return must("exec 2>&1; " + line, directory.path()); };
  const std::string clang = "clang++ -O2 -g -fdebug-info-for-profiling " + source("hot_call.cpp");
  // What runs is a stripped copy, as in production.
  shell(clang + " -o app && strip -o deployed app");
  shell("for n in 1 2; do skewless record -F 4999 -o $n.skl -- ./deployed 0.2; done");
  CHECK(holds(shell("skewless export 1.skl 2.skl -o app.prof --binary app"), "too few"));

  const std::string shown = shell("llvm-profdata show --sample app.prof");
  CHECK_MESSAGE(holds(shown, "inlined callee: _ZL3mixm"), shown);
  CHECK_MESSAGE(holds(shown, "calls: _ZNK3Hot5applyEm:"), shown);
  const std::string remarks = shell(clang +
                                    " -c -fprofile-sample-use=app.prof -Rpass-analysis=sample-profile '-Rpass=.*' "
                                    "-mllvm -sample-profile-check-sample-coverage=80 -Werror");
  INFO(remarks);
  CHECK(holds(remarks, "Promote indirect call to _ZNK3Hot5applyEm"));
  CHECK(holds(remarks, "samples from profile (offset: 2."));

  const auto refusal = [&](const std::string& options) {
    const Outcome outcome = run("skewless export 1.skl -o x.prof " + options, directory.path());
    CHECK(outcome.status == 125);
    return outcome.err;
  };
  CHECK(holds(refusal("--binary deployed"), "no line tables"));
  CHECK(holds(refusal("--binary /bin/sh"), "not the one that ran"));
  CHECK(holds(refusal("--binary gone"), "cannot read --binary gone"));
  shell(clang + " -O0 -o deployed");
  CHECK(holds(refusal("--binary deployed"), "another build"));
  CHECK(holds(refusal(""), "Give the file that ran with --binary"));
  CHECK(run("ls x.prof", directory.path()).status != 0);
}

TEST_CASE("Clang promotes the target of a tail call, and of a call that it had merged from two lines") {
  need("llvm");
  const TempDir directory;
  const std::string clang = "clang -O2 -g -fdebug-info-for-profiling " + source("hidden_calls.c");
  must(clang + " -o app && skewless record -F 4999 -- ./app && skewless export -o app.prof", directory.path());
  const std::string remarks = must(clang + " -c -fprofile-sample-use=app.prof '-Rpass=.*' 2>&1", directory.path());
  INFO(remarks);
  CHECK(holds(remarks, "Promote indirect call to after_jump"));
  CHECK(holds(remarks, "Promote indirect call to after_merge"));
}

TEST_CASE("GCC takes counts and call targets from an .afdo") {
  const TempDir directory;
  const auto shell = [&](const std::string& line) { return must("exec 2>&1; " + line, directory.path()); };
  const std::string gcc = "g++ -O2 -g " + source("hot_call.cpp");
  shell(gcc + " -o app && skewless record -F 4999 -- ./app 0.3 && skewless export -o app.afdo");
  const std::string dump = shell(gcc + " -c -Werror -fauto-profile=app.afdo -fdump-tree-optimized=dump && cat dump");
  INFO(dump);
  CHECK(holds(shell("grep '^;; Function drive' dump"), "(hot)"));
  CHECK_FALSE(holds(shell("grep '^;; Function rarely' dump"), "(hot)"));
  CHECK(holds(dump, "== apply)"));
}

TEST_CASE("rustc weighs branches by a .prof") {
  need("rustc");
  const TempDir directory;
  const std::string rustc =
      "RUSTC_BOOTSTRAP=1 /usr/bin/rustc -O -g -Zdebug-info-for-profiling " + source("hot_call.rs");
  must(rustc + " -o app && skewless record -F 4999 -- ./app && skewless export -o app.prof", directory.path());
  must(rustc + " -Zprofile-sample-use=app.prof --emit=llvm-ir -o app.ll", directory.path());
  // A function that the profile lacks has the count -1.
  const std::string id =
      must("sed -n 's/^define.*churn.*!prof \\(![0-9]*\\).*/\\1/p' app.ll | tr -d '\\n'", directory.path());
  const std::string entries = must(fmt::format("grep '^{} = ' app.ll", id), directory.path());
  CHECK_MESSAGE((holds(entries, "function_entry_count") && !holds(entries, "-1")), entries);
  CHECK(holds(slurp(directory / "app.ll"), "branch_weights"));
}

TEST_CASE("Go devirtualizes and inlines by a default.pgo, and accepts any pprof export") {
  const TempDir directory;
  const std::string root = need("--conda go=1.24");
  // The cache outlives the test, since the runtime takes seconds to compile.
  const auto shell = [&](const std::string& line) {
    return must(
        fmt::format(
            "exec 2>&1; export PATH={}/bin:$PATH HOME=$PWD GOCACHE={}.gocache CGO_ENABLED=0 GOTOOLCHAIN=local; {}",
            root, workload("pgo"), line),
        directory.path());
  };
  // The callee's own code runs for about 4 ms, which the default rate can miss altogether.
  shell("cp " + source("hot_call.go") + " . && go build -o app hot_call.go && skewless record -F 9973 -- ./app");
  shell("skewless export -o default.pgo && skewless export -o p.pb.gz");
  // `go build` would run this on every package of the runtime too.
  const auto decisions = [&](const char* profile) {
    return shell(fmt::format("go tool compile -p main -m {} hot_call.go", profile));
  };
  const std::string guided = decisions("-pgoprofile=default.pgo");
  INFO(guided);
  CHECK(holds(guided, "PGO devirtualizing interface call each.apply to hot.apply"));
  CHECK(holds(guided, "inlining call to mix"));
  CHECK(!holds(decisions(""), "inlining call to mix"));
  CHECK(holds(decisions("-pgoprofile=p.pb.gz"), "inlining call to mix"));
  CHECK(!holds(shell("zcat default.pgo"), directory.path() + "/app"));
}

}  // namespace
}  // namespace skewless::test::pgo_test
